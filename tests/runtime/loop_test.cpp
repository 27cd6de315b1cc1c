// Passes: statistics, exceptions, cancellation, callbacks, adopted queues, forks and the cold
// start.
#include <CL/cl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/runtime/every_role.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

using namespace std::chrono_literals;

TEST(Loop, AFixedShareIsExactToTheChunk) {
  Options options = on_device(Split::fixed(37));
  options.chunk = 100;
  options.trace = true;
  std::size_t reported = 0;
  options.on_pass = [&](const PassStats&) { ++reported; };
  const PassStats stats = EveryRole(Runtime(options), 10000, false).run_and_check();
  EXPECT_EQ(stats.planned_share, 37);
  EXPECT_EQ(stats.device_share, 37);
  EXPECT_EQ(reported, 1);
  std::array<std::size_t, 2> traced{};
  for (const Span& span : stats.spans) {
    if (span.kind == Span::Kind::compute) traced.at(span.side) += span.items.size();
    EXPECT_GE(span.start, stats.start);
    EXPECT_LE(span.start + span.seconds, stats.start + stats.seconds);
  }
  EXPECT_EQ(traced, (std::array<std::size_t, 2>{6300, 3700}));
}

TEST(Loop, TwoDevicesSplitTheirShare) {
  Options options = on_device(Split::fixed(80));
  options.device = two_devices();
  options.chunk = 100;
  const PassStats stats = EveryRole(Runtime(options), 10000, false).run_and_check();
  ASSERT_EQ(stats.sides.size(), 3);
  EXPECT_EQ(stats.sides[1].items, 4000);
  EXPECT_EQ(stats.sides[2].items, 4000);
}

TEST(Loop, ABodysExceptionReachesTheCallerAndTheLoopGoesOnCold) {
  for (const Split split : {Split::fixed(50), Split::automatic()}) {
    const Runtime runtime(on_device(split));
    bool broken = false;
    const auto body = [&](Range) {
      if (broken) throw std::domain_error("mine");
    };
    // A quick device could leave the CPU nothing for long.
    const auto slow = [](const Launch& launch) {
      std::this_thread::sleep_for(100us * launch.items.size());
      return nullptr;
    };
    Loop loop = runtime.loop(1000, body, Runtime::callback({}, slow),
                             {.arrays = {runtime.cache<int>(1000)}});
    loop.run();
    EXPECT_FALSE(loop.run().cold);
    broken = true;
    EXPECT_THROW(for (;;) loop.run(), std::domain_error);
    EXPECT_THROW(runtime.for_each(10, 1, body), std::domain_error);
    broken = false;
    EXPECT_TRUE(loop.run().cold);
  }
}

TEST(Loop, ABodysExceptionEndsWithItsHandlerThoughADeviceStillHasThePass) {
  Log log;
  Options options = log.listen(on_device(Split::fixed(50)));
  options.patience = 1e5;
  const Runtime runtime(options);
  struct Mine {
    std::shared_ptr<int> resource;
  };
  const auto resource = std::make_shared<int>();
  std::optional<Fault> hang;
  const auto body = [&](Range) {
    if (!hang) return;
    while (hang->struck() == nullptr) std::this_thread::sleep_for(1ms);
    throw Mine{resource};
  };
  Loop loop = runtime.loop(100, body, idle_kernel());
  loop.run();
  hang.emplace(Fault::Kind::hang);
  EXPECT_THROW(loop.run(), Mine);
  EXPECT_EQ(resource.use_count(), 1);
}

TEST(Loop, CancellingStopsOnePassBetweenChunks) {
  const Runtime runtime(on_device(Split::fixed(50)));
  std::atomic<std::size_t> chunks = 0;
  const auto body = [&](Range) {
    if (++chunks == 3) runtime.cancel();
  };
  Loop loop = runtime.loop(10000, body, idle_kernel(), {.chunk = 1});
  EXPECT_THROW(loop.run(), Cancelled);
  EXPECT_LT(chunks, 5000);
  EXPECT_EQ(loop.run().sides[0].items, 5000);
  chunks = 0;
  EXPECT_THROW(runtime.for_each(10000, 1, body), Cancelled);
  EXPECT_LT(chunks, 10000);
}

TEST(Loop, CancellingDoesNotWaitForAHungDevice) {
  Log log;
  Options options = log.listen(on_device(Split::fixed(100)));
  options.patience = 1e5;
  const Runtime runtime(options);
  Loop loop = runtime.loop(
      100, [](Range) {}, idle_kernel());
  loop.run();
  const Fault hang(Fault::Kind::hang);
  const std::jthread canceller([&] {
    while (hang.struck() == nullptr) std::this_thread::sleep_for(1ms);
    runtime.cancel();
  });
  EXPECT_THROW(loop.run(), Cancelled);
  EXPECT_EQ(loop.run().device_share, 0);
}

TEST(Loop, ACallbackCanEnqueueAnything) {
  const Runtime runtime(on_device(Split::fixed(50)));
  std::vector<int> from(1000);
  std::vector<int> to(from.size());
  std::iota(from.begin(), from.end(), 5);
  const auto copy = [](const Launch& launch) {
    cl_event event = nullptr;
    clEnqueueCopyBuffer(launch.queue, launch.buffers[0], launch.buffers[1], 0, 0,
                        launch.items.size() * sizeof(int), 0, nullptr, &event);
    return event;
  };
  Loop loop = runtime.loop(
      from.size(),
      [&](Range items) { std::copy_n(&from[items.begin], items.size(), &to[items.begin]); },
      Runtime::callback({runtime.input(from), runtime.output(to)}, copy));
  EXPECT_EQ(loop.run().device_share, 50);
  EXPECT_EQ(to, from);
}

TEST(Loop, AdoptsAQueueAndGivesItBack) {
  cl_platform_id platform = nullptr;
  cl_device_id id = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  ASSERT_EQ(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr), CL_SUCCESS);
  cl_context context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr);
  for (const int order : {0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}) {
    cl_command_queue queue = clCreateCommandQueue(context, id, order, nullptr);
    const auto references = [&] {
      cl_uint count = 0;
      clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof count, &count, nullptr);
      return count;
    };
    {
      EveryRole loop(Runtime(queue, on_device(Split::fixed(100))), 5000, true);
      EXPECT_EQ(loop.run_and_check().device_share, 100);
      EXPECT_GT(references(), 1);
    }
    // A driver lets go of its finished commands in its own time.
    poll_until([&] { return references() <= 1; }, 5000);
    EXPECT_EQ(references(), 1);
    clReleaseCommandQueue(queue);
  }
  clReleaseContext(context);
}

TEST(Loop, LaunchesGrowOnADeviceThatOneChunkDoesNotFill) {
  const Runtime runtime(on_device(Split::fixed(100)));
  const auto as_long_for_any_size = [](const Launch& /*launch*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(60));
    return nullptr;
  };
  Loop loop =
      runtime.loop(256, [](Range) {}, Runtime::callback({}, as_long_for_any_size), {.chunk = 1});
  EXPECT_LT(loop.run().sides[1].launches, 64);
}

TEST(Loop, ThreadsShareARuntime) {
  const Runtime runtime(on_device(Split::queue()));
  std::vector<std::jthread> threads;
  for (std::size_t thread = 0; thread < 3; ++thread) {
    threads.emplace_back([&, thread] {
      EveryRole loop(runtime, 3000 + thread, true);
      for (int pass = 0; pass < 100; ++pass) loop.run_and_check();
    });
  }
}

#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
// The sanitizers' own locks do not survive a fork.
TEST(Loop, AForkedChildRunsOnTheCpu) {
  const Options options = on_device(Split::fixed(50));
  std::optional<EveryRole> loop(std::in_place, Runtime(options), 5000, false);
  EXPECT_GT(loop->run_and_check().device_share, 0);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const PassStats stats = loop->run_and_check();
    EXPECT_TRUE(stats.cold && stats.device_share == 0);
    loop.reset();
    EXPECT_EQ(EveryRole(Runtime(options), 5000, true).run_and_check().device_share, 0);
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_FALSE(loop->run_and_check().cold);
}
#endif

Options default_devices() {
  Options options = on_cpu(1);
  options.device = "auto";
  return options;
}

TEST(ColdStart, ASmallJobNeverTouchesTheDriver) {
  const PretendGpu gpu;
  const Fault meter;
  EveryRole(Runtime(default_devices()), 1000, false).run_and_check();
  EXPECT_EQ(meter.listings() + meter.calls(), 0);
}

TEST(ColdStart, TheCpuDoesNotWaitForADeviceThatIsOpening) {
  Options options = on_device(Split::automatic());
  options.wait_for_devices = false;
  options.patience = 1e5;
  const Runtime runtime(options);
  const Fault hang(Fault::Kind::hang);
  EXPECT_EQ(EveryRole(runtime, 1000, false).run_and_check().device_share, 0);
}

TEST(ColdStart, AGpuJoinsALongPassThatHasBegun) {
  const PretendGpu gpu;
  const auto helped = std::make_shared<std::atomic<bool>>();
  const auto slow_until_helped = [&](Range) {
    if (!*helped) std::this_thread::sleep_for(10ms);
  };
  const auto help = [helped](const Launch&) -> cl_event {
    *helped = true;
    return nullptr;
  };
  Loop loop = Runtime(default_devices())
                  .loop(10000, slow_until_helped, Runtime::callback({}, help), {.chunk = 1});
  const PassStats stats = loop.run();
  EXPECT_EQ(stats.planned_share, 0);
  EXPECT_GT(stats.device_share, 0);
}

}  // namespace
}  // namespace coexec::test
