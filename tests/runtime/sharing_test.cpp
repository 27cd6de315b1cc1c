// What the real runtime does for the automatic split: who gets the cores, what one loop tells the
// next, and when devices open. The margins are wide, since the simulation judges the decisions.
#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "runtime/base/process.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

using namespace std::chrono_literals;

DeviceBody instant_body(std::vector<Array> arrays) {
  return Runtime::callback(std::move(arrays), [](const Launch&) { return nullptr; });
}

/// A chunk takes the CPU 5 ms, and the device no time.
struct LopsidedLoop {
  static constexpr std::size_t items = 256;

  LopsidedLoop(const Runtime& runtime, const Array& input)
      : loop(runtime.loop(items, [](Range) { std::this_thread::sleep_for(5ms); },
                          instant_body({input}),
                          {.chunk = 1, .begin_on_cpu = [this] { ++cpu_begins; }})) {}

  /// Until the device has had a pass to itself.
  void settle() {
    for (int pass = 0; pass < 20; ++pass) {
      loop.expect(100);
      if (loop.run().device_share == 100) return;
    }
    FAIL() << "the CPU kept a share";
  }

  std::size_t cpu_begins = 0;
  Loop loop;
};

TEST(Sharing, AFastDeviceTakesEverythingAndTheCpuPreparesNothing) {
  const Runtime runtime(on_device(Split::automatic(), MemoryKind::copy));
  const std::vector<int> data(LopsidedLoop::items * 1000);
  LopsidedLoop lopsided(runtime, runtime.input(data, 1000));
  lopsided.settle();
  EXPECT_GT(std::exchange(lopsided.cpu_begins, 0), 0);
  for (int pass = 0; pass < 5; ++pass) {
    const PassStats stats = lopsided.loop.run();
    EXPECT_EQ(stats.device_share, 100);
    EXPECT_EQ(stats.sides[1].bytes_to_device, 0);
  }
  EXPECT_EQ(lopsided.cpu_begins, 0);
}

TEST(Sharing, ALoopStartsFromWhatAnotherLearntOfTheSameData) {
  const Runtime runtime(on_device(Split::automatic(), MemoryKind::copy));
  const std::vector<int> data(LopsidedLoop::items * 1000);
  const Array input = runtime.input(data, 1000);
  LopsidedLoop(runtime, input).settle();
  const PassStats same = LopsidedLoop(runtime, input).loop.run();
  EXPECT_EQ(same.planned_share, 100);
  EXPECT_EQ(same.sides[1].bytes_to_device, 0);
  EXPECT_EQ(LopsidedLoop(runtime, runtime.input(data, 1000)).loop.run().planned_share, 0);
}

TEST(Sharing, TheCpuPreparesWhenItMustMakeUpForADevice) {
  Log log;
  const Runtime runtime(log.listen(on_device(Split::fixed(100))));
  std::atomic<int> begins = 0;
  const auto fail = [](const Launch&) -> _cl_event* { throw Error("broke"); };
  Loop loop = runtime.loop(100, [&](Range) { EXPECT_EQ(begins, 1); }, Runtime::callback({}, fail),
                           {.begin_on_cpu = [&] { ++begins; }});
  EXPECT_EQ(loop.run().sides[0].items, 100);
}

/// The chunks that the last worker starts while an upload of half of the data is held up.
std::size_t chunks_during_an_upload(bool lasting) {
  constexpr std::size_t items = 2048;
  Options options = on_device(Split::fixed(50), MemoryKind::copy);
  options.threads = detail::usable_cores();
  options.executor = ExecutorKind::threads;
  const Runtime runtime(options);
  const std::vector<int> data(items * 1024);
  const Array input = runtime.input(data, 1024);
  std::atomic<std::size_t> chunks = 0;
  std::atomic<bool> uploaded = true;
  const auto body = [&](const Chunk& chunk) {
    chunks += chunk.worker + 1 == options.threads ? 1 : 0;
    if (!uploaded) std::this_thread::sleep_for(1ms * options.threads);
  };
  Loop loop = runtime.loop(items, body, instant_body({input}), {.chunk = 1});
  loop.run(lasting ? Range() : Range{0, items});
  if (!lasting) input.changed();

  std::size_t during = 0;
  const Hook hook(Hook::Before::large_upload, [&] {
    if (uploaded) return;
    const std::size_t before = chunks;
    std::this_thread::sleep_for(50ms * options.threads);
    during = chunks - before;
    uploaded = true;
  });
  uploaded = false;
  loop.run();
  EXPECT_TRUE(uploaded);
  return during;
}

TEST(Sharing, WorkersStandAsideForDataThatMovesOnce) {
  EXPECT_LE(chunks_during_an_upload(true), 2);
  EXPECT_GT(chunks_during_an_upload(false), 2);
}

TEST(Sharing, WorkersDoNotStandAsideForEverForAHungUpload) {
  Log log;
  Options options = log.listen(on_device(Split::fixed(50), MemoryKind::copy));
  // Six times this must be enough to open a GPU.
  options.patience = 0.5;
  const Runtime runtime(options);
  // It outlives the thread that is left behind.
  static const std::vector<int> data(std::size_t{1} << 20);
  Loop loop = runtime.loop(1024, [](Range) { std::this_thread::sleep_for(100us); },
                           instant_body({runtime.input(data, 1024)}), {.chunk = 1});
  loop.run({});
  std::promise<void> release;
  const Hook hook(Hook::Before::large_upload,
                  [released = release.get_future().share()] { released.wait(); });
  EXPECT_GT(loop.run().sides[0].items, 512);
  EXPECT_EQ(log.warnings.size(), 1);
  release.set_value();
}

Options unnamed_device(const std::string& cache = "") {
  Options options = on_cpu(1);
  options.device = "auto";
  options.program_cache = cache;
  return options;
}

DeviceBody stated_kernel() {
  return Runtime::kernel("kernel void stated(ulong first, ulong count) {}", "stated");
}

TEST(OpeningEarly, StatedWorkOpensAndBuildsWithNoLoop) {
  const PretendGpu gpu;
  const std::size_t chosen = devices().size();
  const Fault meter;
  const Runtime runtime(unnamed_device());
  runtime.expect({.core_seconds = 10, .bodies = {stated_kernel()}});
  poll_until([&] { return meter.compilations() >= chosen; }, 60000);
  ASSERT_EQ(meter.compilations(), chosen);
  EXPECT_TRUE(runtime
                  .loop(
                      100, [](Range) {}, stated_kernel())
                  .check()
                  .empty());
  EXPECT_EQ(meter.compilations(), chosen);
}

TEST(OpeningEarly, LittleWorkOrTooMuchDataOpensNothing) {
  const PretendGpu gpu;
  const Fault meter;
  for (const Work& work : {Work{0.2}, Work{1.5, std::size_t{100} << 30}})
    Runtime(unnamed_device()).expect(work);
  EXPECT_EQ(meter.listings(), 0);
  Runtime(unnamed_device()).expect({1.5});
  EXPECT_GT(meter.listings(), 0);
}

TEST(OpeningEarly, AMachineWithNoGpuIsNotSearchedAgainForAShortJob) {
  if (devices().at(0).type != DeviceInfo::Type::cpu) GTEST_SKIP() << "this machine has a GPU";
  const TemporaryFolder cache;
  const auto lists_for = [&](double seconds) {
    const Fault meter;
    Runtime(unnamed_device(cache.path())).expect({seconds});
    return meter.listings() > 0;
  };
  EXPECT_TRUE(lists_for(1.5));
  EXPECT_FALSE(lists_for(1.5));
  EXPECT_TRUE(lists_for(3));
}

}  // namespace
}  // namespace coexec::test
