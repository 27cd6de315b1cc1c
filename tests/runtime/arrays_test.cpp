// Arrays of every role, over every kind of memory, under every policy.
#include <random>

#include "tests/runtime/every_role.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

const std::array splits{Split::fixed(0), Split::fixed(37), Split::fixed(100), Split::queue(),
                        Split::automatic()};

TEST(Arrays, EveryItemRunsOnceForAnySize) {
  for (const Split split : splits) {
    for (const MemoryKind memory : memory_kinds()) {
      Log log;
      const Runtime runtime(log.listen(caching(on_device(split, memory))));
      for (const std::size_t items : {0, 1, 2, 63, 1000, 20011}) {
        EveryRole loop(runtime, items, true);
        for (int pass = 0; pass < 3; ++pass) {
          EXPECT_EQ(loop.run_and_check().cold, pass == 0 && items > 0);
        }
      }
      EXPECT_EQ(log.warnings, std::vector<std::string>());
    }
  }
}

TEST(Arrays, AnyScheduleGivesTheSameResults) {
  std::mt19937 random(1);
  const auto any = [&](const auto& choices) { return choices[random() % choices.size()]; };
  for (int trial = 0; trial < 40; ++trial) {
    Options options = caching(on_device(any(splits), any(memory_kinds())));
    options.threads = 1 + random() % 4;
    options.chunk = any(std::array{0, 7, 128, 1000});
    options.device_memory = any(std::array{0, 30000, 200000});
    if (trial % 3 == 0) {
      options.device = two_devices();
    } else if (trial % 3 == 1) {
      options.executor = ExecutorKind::threads;
    }
    SCOPED_TRACE(trial);
    Log log;
    EveryRole loop(Runtime(log.listen(options)), random() % 6000 + 1, trial % 2 == 0,
                   1 + random() % 5);
    for (int pass = 0; pass < 6; ++pass) {
      if (pass == 3) loop.change_input();
      EXPECT_EQ(loop.run_and_check().cold, pass == 0);
    }
    EXPECT_EQ(log.warnings, std::vector<std::string>());
  }
}

TEST(Arrays, InputsAndCachesStayOnTheDevice) {
  constexpr std::size_t items = 50000;
  constexpr std::size_t table_bytes = 16;
  for (const MemoryKind memory : memory_kinds()) {
    EveryRole loop(Runtime(on_device(Split::fixed(100), memory)), items, false);
    const auto sent = [&] { return loop.run_and_check().sides[1].bytes_to_device - table_bytes; };
    const std::size_t input_bytes = memory == MemoryKind::copy ? 12 * items : 0;
    EXPECT_EQ(sent(), input_bytes);
    EXPECT_EQ(sent(), 0);
    loop.change_input();
    EXPECT_EQ(sent(), input_bytes);
  }
}

TEST(Arrays, DataLargerThanTheDeviceIsStreamedWithinItsLimit) {
  Options options = on_device(Split::fixed(100), MemoryKind::copy);
  options.device_memory = 1 << 20;
  const Fault meter;
  EveryRole loop(Runtime(options), 350000, false);
  const PassStats first = loop.run_and_check();
  const PassStats second = loop.run_and_check();
  EXPECT_EQ(second.device_share, 100);
  EXPECT_LE(meter.peak_bytes(), options.device_memory);
  EXPECT_GT(meter.peak_bytes(), options.device_memory / 2);
  // Some of the input stayed, and the second pass also sends the 4-byte cache.
  EXPECT_LT(second.sides[1].bytes_to_device, first.sides[1].bytes_to_device + 4 * first.items);
}

TEST(Arrays, ADeviceWithNoRoomForABroadcastSitsOut) {
  Options options = on_device(Split::fixed(100));
  options.device_memory = 4096;
  Log log;
  const Runtime runtime(log.listen(options));
  std::vector<int> table(10000);
  std::atomic<std::size_t> done = 0;
  Loop loop = runtime.loop(
      10, [&](Range items) { done += items.size(); },
      Runtime::kernel("kernel void f(ulong first, ulong count, global int* t) {}", "f",
                      runtime.broadcast(table)));
  loop.run();
  loop.run();
  EXPECT_EQ(done, 20);
  ASSERT_EQ(log.warnings.size(), 1);
  EXPECT_NE(log.warnings[0].find("no room for 40000 bytes"), std::string::npos);
}

TEST(Arrays, PartialsUseTheCallersIdentityAndMerge) {
  for (const MemoryKind memory : memory_kinds()) {
    const Runtime runtime(on_device(Split::fixed(50), memory));
    std::vector<int> values(1000);
    std::iota(values.rbegin(), values.rend(), 17);
    const auto least =
        runtime.partial<int>(1, 1 << 30, [](int a, int b) { return std::min(a, b); });
    Loop loop = runtime.loop(
        values.size(),
        [&](const Chunk& chunk) {
          int& own = least.local(chunk.worker)[0];
          own = std::min(own, values[chunk.end - 1]);
        },
        Runtime::kernel(
            R"(kernel void f(ulong first, ulong count, global int* x, global int* least) {
                             if (get_global_id(0) < count) atomic_min(least, x[get_global_id(0)]); })",
            "f", runtime.input(values), least));
    loop.run();
    EXPECT_EQ(least.result()[0], 17);
    EXPECT_GT(loop.run({100, 301}).device_share, 0);
    EXPECT_EQ(least.result()[0], values[300]);
  }
}

TEST(Arrays, MisuseIsAClearError) {
  const Runtime runtime(on_cpu());
  std::vector<int> values(10);
  const auto loop_of = [&](std::size_t items, const auto&... arrays) {
    return runtime.loop(items, [](Range) {}, Runtime::kernel("", "", arrays...), {.grain = 2});
  };
  EXPECT_EQ(error_of([&] { runtime.input(values, 3); }),
            "an array of 10 elements cannot be cut into items of 3");
  EXPECT_EQ(error_of([&] { loop_of(11, runtime.input(values)); }),
            "loop has 11 items, but one of its arrays has only 10");
  const Array output = runtime.output(values);
  EXPECT_EQ(error_of([&] { loop_of(10, output, output); }),
            "loop passes an array that it writes as two arguments");
  for (const Range items : {Range{1, 4}, Range{0, 11}}) {
    EXPECT_TRUE(error_of([&] { loop_of(10).run(items); }).starts_with("loop: a pass must lie"));
  }
}

}  // namespace
}  // namespace coexec::test
