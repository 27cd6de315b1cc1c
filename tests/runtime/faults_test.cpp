// A failing device costs time, never the result.
#include <cstring>

#include "tests/runtime/every_role.hpp"
#include "tests/support/opencl_shim.hpp"

namespace {
bool leaks_expected = false;
}

extern "C" [[gnu::visibility("default")]] int __lsan_is_turned_off() {
  return leaks_expected ? 1 : 0;
}

namespace coexec::test {
namespace {

/// A short patience is also short for listing the devices, which a busy machine may then miss.
Runtime once_listed(const Options& options) {
  for (int tries = 1;; ++tries) {
    try {
      return Runtime(options);
    } catch (const Error& error) {
      const bool late = std::strstr(error.what(), "did not answer") != nullptr;
      if (!late || tries == 20) throw;
    }
  }
}

/// Spoils each call in turn, until one is reached that a run no longer makes.
void spoil_every_call(Fault::Kind kind, Options options, bool in_place) {
  options = caching(options);
  options.chunk = 501;
  EveryRole(Runtime(options), 2000, in_place).run_and_check();
  if (kind == Fault::Kind::hang) options.patience = 0.05;

  std::size_t spoiled = 0;
  for (std::size_t position = 0, misses = 0; misses < 3; ++position) {
    Log log;
    const Runtime runtime = once_listed(log.listen(options));
    EveryRole loop(runtime, 2000, in_place);
    const Fault fault(kind, position);
    for (int pass = 0; pass < 2; ++pass) loop.run_and_check();
    const char* call = fault.struck();
    loop.run_and_check();
    // A slow driver may miss the short deadline by itself, which says nothing of what calls remain.
    const bool late = kind == Fault::Kind::hang && !log.warnings.empty() && position < 1000;
    misses = call == nullptr && (!late || fault.struck() != nullptr) ? misses + 1 : 0;
    if (call == nullptr) continue;
    ++spoiled;
    // A cached program that does not load is simply built again.
    const bool harmless = kind == Fault::Kind::error && call == std::string("clBuildProgram");
    EXPECT_EQ(log.warnings.size(), harmless ? 0 : 1) << call << " at " << position;
    ASSERT_FALSE(testing::Test::HasFailure()) << call << " at " << position;
  }
  EXPECT_GT(spoiled, kind == Fault::Kind::silent ? 3 : 10);
}

TEST(Faults, AnErrorAtAnyCall) {
  // The driver keeps a buffer that was mapped when its device failed.
  leaks_expected = true;
  for (const MemoryKind memory : memory_kinds()) {
    spoil_every_call(Fault::Kind::error, on_device(Split::fixed(75), memory), false);
  }
}

TEST(Faults, AnErrorAtAnyCallOfAnUpdateInPlace) {
  Options options = on_device(Split::fixed(75), MemoryKind::copy);
  options.device_memory = 100000;
  spoil_every_call(Fault::Kind::error, options, true);
}

TEST(Faults, AnyCommandFailsInSilence) {
  leaks_expected = true;
  for (const MemoryKind memory : memory_kinds()) {
    Options options = on_device(Split::fixed(75), memory);
    spoil_every_call(Fault::Kind::silent, options, false);
    // Streamed and in place, with waits that hide it too.
    const Pose nvidia({.waits_succeed = true});
    options.device_memory = 100000;
    spoil_every_call(Fault::Kind::silent, options, true);
  }
}

TEST(Faults, AHangAtAnyCall) {
  spoil_every_call(Fault::Kind::hang, on_device(Split::fixed(75), MemoryKind::copy), false);
}

TEST(Faults, AHangAtAnyCallOfAnUpdateInPlace) {
  spoil_every_call(Fault::Kind::hang, on_device(Split::fixed(75), MemoryKind::copy), true);
}

TEST(Faults, OneOfTwoDevicesFailsWhileCachesMove) {
  for (const Split split : {Split::queue(), Split::automatic()}) {
    for (std::size_t position = 0; position < 200; position += 7) {
      Options options = caching(on_device(split, MemoryKind::copy));
      options.device = two_devices();
      Log log;
      EveryRole loop(Runtime(log.listen(options)), 20000, position % 2 == 0);
      loop.run_and_check();
      const Fault fault(Fault::Kind::error, position);
      for (int pass = 0; pass < 8; ++pass) loop.run_and_check();
      EXPECT_EQ(log.warnings.size(), fault.struck() != nullptr ? 1 : 0);
    }
  }
}

TEST(Faults, TheOtherDeviceTakesOverALostOnesShare) {
  Options options = on_device(Split::fixed(100));
  options.device = two_devices();
  Log log;
  EveryRole loop(Runtime(log.listen(options)), 2000, false);
  loop.run_and_check();
  const Fault fault(Fault::Kind::error);
  const PassStats stats = loop.run_and_check();
  EXPECT_EQ(std::ranges::count(stats.sides, true, &SideStats::lost), 1);
  EXPECT_TRUE(stats.cold);
  EXPECT_EQ(stats.device_share, 100);
}

TEST(Faults, ACacheThatCannotBeFetchedMakesThePassCold) {
  Log log;
  const Runtime runtime(log.listen(on_device(Split::fixed(100))));
  const auto cache = runtime.cache<int>(100);
  Loop fill = runtime.loop(
      100, [](Range) {},
      Runtime::kernel("kernel void f(ulong a, ulong b, global int* c) {}", "f", cache));
  Loop use = runtime.loop(100, [](Range) {}, {}, {.arrays = {cache}});
  fill.run();
  EXPECT_FALSE(use.run().cold);
  fill.run();
  const Fault fault(Fault::Kind::silent);
  EXPECT_TRUE(use.run().cold);
  EXPECT_STREQ(fault.struck(), "clEnqueueReadBuffer");
}

TEST(Faults, ACacheOnAnotherRuntimesDeviceMakesThePassCold) {
  const Runtime ours(on_device(Split::fixed(100)));
  const auto cache = ours.cache<int>(100);
  const DeviceBody body =
      Runtime::kernel("kernel void f(ulong a, ulong b, global int* c) {}", "f", cache);
  ours.loop(
          100, [](Range) {}, body)
      .run();
  Loop theirs = Runtime(on_device(Split::fixed(100)))
                    .loop(
                        100, [](Range) {}, body);
  const PassStats stats = theirs.run();
  EXPECT_TRUE(stats.cold && stats.device_share == 100);
  EXPECT_FALSE(theirs.run().cold);
}

}  // namespace
}  // namespace coexec::test
