// A runtime, or the whole program, may end while a device's thread is still in the driver.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <future>
#include <thread>
#include <utility>

#include "tests/support/environment.hpp"
#include "tests/support/opencl_shim.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): exit() beside other threads is what is tested.
namespace coexec::test {
namespace {

/// Leaves the device building a loop that has ended, until `go_on` returns. The runtime's options
/// hold the result, which so tells whether the runtime has ended too.
std::weak_ptr<int> end_during_a_build(const std::function<DeviceBody(const Runtime&)>& body,
                                      const std::function<void()>& on_return,
                                      const std::function<void()>& go_on) {
  const auto token = std::make_shared<int>();
  Options options = uncached(on_device(Split::fixed(100)));
  options.on_pass = [token](const PassStats& /*stats*/) {};
  const Runtime runtime(options);
  const Hook hook(Hook::Before::build, [&runtime, go_on] {
    runtime.cancel();
    go_on();
  });
  Loop loop = runtime.loop(
      64, [](Range) {}, body(runtime));
  EXPECT_THROW(loop.run(), Cancelled);
  on_return();
  return token;
}

TEST(Ending, ARuntimeWaitsForADeviceThatStillHasItsMirror) {
  std::vector<int> home(64);
  std::promise<void> returned;
  const std::weak_ptr<int> runtime = end_during_a_build(
      [&](const Runtime& made) {
        return Runtime::whole_kernel("kernel void f(global const int* x) {}", "f",
                                     made.mirror(home).input());
      },
      [&] { returned.set_value(); },
      [pass = returned.get_future().share()] {
        pass.wait();
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
      });
  EXPECT_TRUE(runtime.expired());
}

TEST(Ending, ARuntimeThatOnlyItsDeviceStillHoldsEndsThere) {
  std::promise<void> dropped;
  const std::weak_ptr<int> runtime = end_during_a_build(
      [](const Runtime& made) {
        DeviceBody body = Runtime::kernel("kernel void f() {}", "");
        body.enqueue = [made](const Launch& launch) {
          launch.run("f", {}, 1, {});
          return nullptr;
        };
        return body;
      },
      [] {}, [handles = dropped.get_future().share()] { handles.wait(); });
  EXPECT_FALSE(runtime.expired());
  dropped.set_value();
  poll_until([&] { return runtime.expired(); }, 30000);
  EXPECT_TRUE(runtime.expired());
}

TEST(Ending, AMirrorKeepsItsRuntimeAndItsRolesDoNot) {
  std::vector<int> home(64);
  auto token = std::make_shared<int>();
  const std::weak_ptr<int> runtime = token;
  Options options = on_cpu();
  options.on_pass = [token = std::move(token)](const PassStats& /*stats*/) {};
  std::optional mirror = Runtime(std::exchange(options, {})).mirror(home);
  const Array role = mirror->input();
  EXPECT_FALSE(runtime.expired());
  mirror.reset();
  EXPECT_TRUE(runtime.expired());
  const auto use = [&] { Runtime(on_cpu()).loop(64, [](Range) {}, {}, {.arrays = {role}}); };
  EXPECT_THAT(error_of(use), testing::HasSubstr("a mirror that another runtime made"));
}

constexpr int torn_down_under_a_thread = 3;

std::atomic<bool> in_driver = false;
std::atomic<bool> driver_answers = false;

/// It is in the driver until it has ended: a driver may keep state for each thread.
struct DriversThreadState {
  DriversThreadState() { in_driver = true; }
  DriversThreadState(const DriversThreadState&) = delete;
  DriversThreadState& operator=(const DriversThreadState&) = delete;
  ~DriversThreadState() {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    in_driver = false;
  }
};

/// The launch hangs until `driver_answers`. The driver's statics end the process, with a status
/// that says whether they were destroyed too soon.
void abandon_a_launch() {
  Log log;
  Options options = log.listen(on_device(Split::fixed(100)));
  options.patience = 1e5;
  const Runtime runtime(options);
  Loop loop = runtime.loop(
      100, [](Range) {}, idle_kernel());
  loop.run();
  std::atexit([] { _exit(in_driver ? torn_down_under_a_thread : 0); });
  const Hook hang(Hook::Before::launch, [] {
    thread_local const DriversThreadState state;
    driver_answers.wait(false);
  });
  const std::jthread canceller([&] {
    while (!in_driver) std::this_thread::yield();
    runtime.cancel();
  });
  EXPECT_THROW(loop.run(), Cancelled);
}

void let_the_driver_answer() {
  driver_answers = true;
  driver_answers.notify_all();
}

class Exit : public testing::Test {
  // Each runs in a new process, since drivers do not survive a fork.
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(Exit, WaitsForAThreadThatComesBackLate) {
  const auto program = [] {
    // The second is left with a driver whose statics are newer than the first's wait.
    for (int runtimes = 0; runtimes < 2; ++runtimes) {
      while (in_driver) std::this_thread::yield();
      driver_answers = false;
      abandon_a_launch();
      let_the_driver_answer();
    }
    std::exit(1);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
}

TEST_F(Exit, DoesNotWaitForEverForOneThatIsHung) {
  const auto program = [] {
    abandon_a_launch();
    alarm(60);
    std::exit(1);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(torn_down_under_a_thread), "");
}

#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
// The sanitizers' own locks do not survive a fork.
TEST_F(Exit, OfAForkedChildDoesNotWaitForItsParentsThreads) {
  const auto program = [] {
    abandon_a_launch();
    if (fork() == 0) {
      alarm(1);
      std::exit(1);
    }
    int status = 0;
    wait(&status);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(torn_down_under_a_thread), "");
}
#endif

}  // namespace
}  // namespace coexec::test
// NOLINTEND(concurrency-mt-unsafe)
