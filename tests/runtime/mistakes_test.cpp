// A mistake in a loop, or a cancellation, is reported, and costs no device.
#include <gmock/gmock.h>

#include <future>
#include <thread>

#include "tests/runtime/every_role.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* bump_source = R"(
kernel void bump(global uint* x, uint by) { x[get_global_id(0)] += by; }
kernel void bump_chunk(ulong first, ulong count, global uint* x, global uint* total) {
  if (get_global_id(0) < count) atomic_add(total, ++x[get_global_id(0)]);
})";

void expect_device_kept(const Runtime& runtime) {
  EXPECT_EQ(EveryRole(runtime, 1000, false).run_and_check().device_share, 100);
}

TEST(Mistakes, AKernelThatIsWrongGivesOneWarningThatSaysWhy) {
  std::vector<unsigned> x(10);
  const auto whole = [&](const Runtime& runtime, const auto&... last) {
    return Runtime::whole_kernel(bump_source, "bump", runtime.inout(x), last...);
  };
  Log log;
  const Runtime runtime(log.listen(on_device(Split::fixed(100))));
  const auto too_large = std::size_t{2} * devices().at(std::stoul(device())).largest_group;
  const std::vector<std::pair<DeviceBody, const char*>> cases{
      {Runtime::kernel("kernel void f(ulong a, ulong b) { no_such_name; }", "f"), "no_such_name"},
      {Runtime::kernel("kernel void g(ulong a, ulong b) {}", "f"), "no kernel named f"},
      {Runtime::kernel("kernel void f(ulong a) {}", "f"), "takes 1 arguments"},
      {Runtime::kernel("kernel void f(ulong a, ulong b, int c) {}", "f", 1.0),
       "f does not take these 8 bytes as argument 2"},
      {whole(runtime, 1.0), "bump does not take these 8 bytes as argument 1"},
      {whole(runtime, keep), "the arguments do not match"},
      {whole(runtime, 1U).in_groups(too_large), "such work-groups"},
      {whole(runtime, 1U).tuned([](const DeviceInfo&) -> Tuning { throw std::logic_error("oh"); }),
       "sits out: oh"}};
  for (const auto& [body, cause] : cases) {
    log.warnings.clear();
    Loop loop = runtime.loop(
        10, [](Range) {}, body);
    for (int pass = 0; pass < 2; ++pass) {
      const PassStats stats = loop.run();
      EXPECT_EQ(stats.sides[0].items, 10);
      EXPECT_FALSE(stats.sides[1].lost);
    }
    EXPECT_THAT(error_of([&] { loop.check(); }), HasSubstr(cause));
    expect_device_kept(runtime);
    EXPECT_THAT(log.warnings, ElementsAre(AllOf(HasSubstr("sits out"), HasSubstr(cause))));
  }
}

TEST(Mistakes, ALateUnfitCountsEveryItemOnce) {
  constexpr std::size_t items = 200'000;
  for (const MemoryKind memory : memory_kinds()) {
    for (const auto& [good_launches, in_place] : {std::pair{1, true}, {3, true}, {4, false}}) {
      Log log;
      Options options = caching(log.listen(on_device(Split::fixed(100), memory)));
      options.device_memory = 1 << 20;
      const Runtime runtime(options);
      std::vector<unsigned> x(items);
      const auto cache = runtime.cache<unsigned>(items);
      const auto total = runtime.partial<unsigned>(1);
      const auto cpu = [&, in_place = in_place](const Chunk& chunk) {
        for (std::size_t i = chunk.begin; i < chunk.end; ++i)
          total.local(chunk.worker)[0] += in_place ? ++x[i] : cache.data()[i] = 1;
      };
      const auto left = std::make_shared<int>(good_launches);
      // The launch that throws has run its kernel.
      const auto enqueue = [left](const Launch& launch) {
        launch.run("bump_chunk", {}, launch.items.size(), launch.arguments());
        if (--*left < 0) throw Unfit("it has had enough");
      };
      const DeviceBody body =
          Runtime::kernel(bump_source, "", in_place ? runtime.inout(x) : Array(cache), total)
              .tuned([=](const DeviceInfo&) { return Tuning{.enqueue = enqueue}; });
      runtime.loop(items, cpu, body, {.chunk = 16}).run();
      EXPECT_EQ(total.result()[0], items);
      EXPECT_EQ(std::ranges::count(x, in_place ? 1 : 0), items);
      expect_device_kept(runtime);
      EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("sits out: it has had enough")));
    }
  }
}

TEST(Mistakes, AMirrorThatAFailedCallbackMayHaveUpdatedIsNotBelieved) {
  for (const bool only_copy : {false, true}) {
    Log log;
    const Runtime runtime(log.listen(on_device(Split::fixed(100), MemoryKind::copy)));
    std::vector<unsigned> home(64);
    const auto x = runtime.mirror(home);
    x.hold();
    const auto cpu = [&](Range items) {
      for (std::size_t i = items.begin; i < items.end; ++i) ++x.data()[i];
    };
    const DeviceBody sound = Runtime::whole_kernel(bump_source, "bump", x.inout(), 1U);
    if (only_copy) runtime.loop(64, cpu, sound).run();
    DeviceBody broken = sound;
    broken.enqueue = [](const Launch& launch) -> _cl_event* {
      launch.run("bump", {.group_size = 64}, 64, {launch.buffers[0], 1U});
      throw Unfit("too late");
    };
    Loop loop = runtime.loop(64, cpu, broken, {.chunk = 64});
    if (only_copy) {
      EXPECT_EQ(error_of([&] { loop.run(); }), "part of a mirror has no current copy");
    } else {
      loop.run();
      runtime.loop(64, cpu, sound).run();
      x.release();
      EXPECT_EQ(home, std::vector<unsigned>(64, 2));
    }
    EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("too late")));
  }
}

TEST(Mistakes, CancellingDuringABuildNeitherWaitsForItNorLosesTheDevice) {
  const Runtime runtime(uncached(on_device(Split::fixed(100))));
  std::vector<unsigned> x(100);
  const auto total = runtime.partial<unsigned>(1);
  DeviceBody body = Runtime::kernel(bump_source, "", runtime.inout(x), total);
  body.enqueue = [](const Launch& launch) {
    launch.run("bump_chunk", {}, launch.items.size(), launch.arguments());
    return nullptr;
  };
  Loop loop = runtime.loop(
      100, [](Range) { FAIL(); }, body);
  std::promise<void> returned;
  {
    const Hook hook(Hook::Before::build, [&runtime, pass = returned.get_future().share()] {
      runtime.cancel();
      pass.wait();
    });
    EXPECT_THROW(loop.run(), Cancelled);
  }
  returned.set_value();
  EXPECT_EQ(loop.run().device_share, 100);
  EXPECT_EQ(x, std::vector<unsigned>(100, 1));
  EXPECT_EQ(total.result()[0], 100);
}

TEST(Mistakes, ACancelledPassLeavesNoKernelBehindThatWritesAMirror) {
  const Runtime runtime(on_device(Split::fixed(100)));
  std::vector<unsigned> home(64);
  std::atomic<bool> built = false;
  const auto build_slowly = [&](const Launch&) {
    runtime.cancel();
    // Longer than a device is given to stop.
    std::this_thread::sleep_for(std::chrono::seconds(1));
    built = true;
    return nullptr;
  };
  Loop loop = runtime.loop(
      64, [](Range) {}, Runtime::callback({runtime.mirror(home).inout()}, build_slowly).whole());
  EXPECT_THROW(loop.run(), Cancelled);
  EXPECT_TRUE(built);
  expect_device_kept(runtime);
}

TEST(Mistakes, AMergeThatThrowsFailsThePass) {
  const Runtime runtime(on_device(Split::fixed(100)));
  std::vector<unsigned> x(1000);
  const auto total =
      runtime.partial<unsigned>(1, 0, [](unsigned, unsigned) -> unsigned { throw Error("no"); });
  Loop loop = runtime.loop(1000, [](Range) { FAIL(); },
                           Runtime::kernel(bump_source, "bump_chunk", runtime.inout(x), total),
                           {.chunk = 8});
  EXPECT_EQ(error_of([&] { loop.run(); }), "no");
  expect_device_kept(runtime);
}

}  // namespace
}  // namespace coexec::test
