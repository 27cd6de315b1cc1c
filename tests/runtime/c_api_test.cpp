// The C API, as a C program sees it. Embedding.FromC has the caller's own kernel and buffer.
#include <CL/cl.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <set>
#include <thread>
#include <utility>

#include <coexec/coexec.h>

#include "tests/support/environment.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

using Values = std::vector<unsigned>;

constexpr std::size_t count = 1200;
constexpr std::size_t bytes = count * sizeof(unsigned);
#ifdef __SANITIZE_THREAD__
// The sanitizer cannot follow oneTBB, and C has no other executor.
constexpr unsigned threads = 1;
#else
constexpr unsigned threads = 3;
#endif
// One program serves every test, since each build takes long.
constexpr const char* kernels = R"(
kernel void sum(ulong first, ulong count, global const uint* x, global uint* total) {
  if (get_global_id(0) < count) atomic_add(total, x[get_global_id(0)]);
}
kernel void next(global const uint* x, global uint* y) {
  y[get_global_id(0)] = x[get_global_id(0)] + 1;
}
kernel void shape(global uint* y) {
  y[get_global_id(1) * get_global_size(0) + get_global_id(0)] =
      100 * get_global_size(0) + 10 * get_local_size(0) + get_local_size(1);
})";

Values counting_from(unsigned from) {
  Values values(count);
  std::iota(values.begin(), values.end(), from);
  return values;
}

void ok(coexec_status status) {
  if (status != COEXEC_OK) throw Error(coexec_last_error());
}

void add(void* into, const void* from, std::size_t /*count*/) {
  *static_cast<unsigned*>(into) += *static_cast<const unsigned*>(from);
}

unsigned* data_of(const coexec_array* array) {
  return static_cast<unsigned*>(coexec_array_data(array));
}

cl_device_id test_device_id() {
  const std::string wanted = devices().at(std::stoul(device())).name;
  std::array<cl_platform_id, 16> platforms{};
  clGetPlatformIDs(platforms.size(), platforms.data(), nullptr);
  for (std::size_t i = 0; platforms.at(i) != nullptr; ++i) {
    std::array<cl_device_id, 64> ids{};
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, ids.size(), ids.data(), nullptr);
    for (std::size_t j = 0; ids.at(j) != nullptr; ++j) {
      std::array<char, 1024> name{};
      clGetDeviceInfo(ids[j], CL_DEVICE_NAME, name.size(), name.data(), nullptr);
      if (std::string(name.data()).find(wanted) != std::string::npos) return ids[j];
    }
  }
  throw Error("the test device is not there");
}

class CApi : public testing::Test {
 protected:
  ~CApi() override {
    coexec_runtime_release(runtime_);
    std::ranges::for_each(mirrors_, coexec_mirror_release);
    std::ranges::for_each(arrays_, coexec_array_release);
    coexec_body_release(body_);
    coexec_loop_release(loop_);
  }

  /// The device has copies of its own, so that nothing reaches the host unless it is moved.
  void open(int split, cl_command_queue queue = nullptr) {
    const std::string options = "memory=copy wait_for_devices=1 device=" + device() +
                                " threads=" + std::to_string(threads) +
                                " split=" + std::to_string(split);
    ok(coexec_runtime_create(queue, options.c_str(), &runtime_));
  }
  coexec_array** new_array() { return &arrays_.emplace_back(); }
  void add_array(coexec_role role, Values& values, std::size_t per_item = 1) {
    ok(coexec_array_create(role, values.data(), count, 4, per_item, 0, new_array()));
  }
  void add_mirror(coexec_role role, Values& home) {
    ok(coexec_mirror_host(runtime_, home.data(), bytes, &mirrors_.emplace_back()));
    ok(coexec_mirror_array(mirrors_.back(), role, 4, 1, 0, new_array()));
  }
  void use_kernel(const char* name, int whole) {
    ok(coexec_body_source(kernels, name, whole, arrays_.data(), arrays_.size(), &body_));
  }
  void make_loop(std::function<void(Range, unsigned worker)> cpu, std::size_t items = count) {
    cpu_ = std::move(cpu);
    const auto run = [](void* self, std::size_t begin, std::size_t end, unsigned worker, int) {
      static_cast<CApi*>(self)->cpu_({begin, end}, worker);
      return 0;
    };
    ok(coexec_loop_create(runtime_, items, 1, run, this, body_, &loop_));
  }
  /// The second array becomes the first plus 1 on the device, and plus `plus` on the CPU.
  void make_next_loop(unsigned plus = 1) {
    if (body_ == nullptr) use_kernel("next", 1);
    make_loop([this, plus](Range items, unsigned) {
      for (std::size_t i = items.begin; i < items.end; ++i)
        data_of(arrays_[1])[i] = data_of(arrays_[0])[i] + plus;
    });
  }
  void run_shared() {
    ok(coexec_loop_run(loop_));
    EXPECT_EQ(coexec_loop_device_share(loop_), 50);
  }

  Values x_ = counting_from(0);
  Values y_ = Values(count);
  std::function<void(Range, unsigned)> cpu_;
  coexec_runtime* runtime_ = nullptr;
  std::vector<coexec_mirror*> mirrors_;
  std::vector<coexec_array*> arrays_;
  coexec_body* body_ = nullptr;
  coexec_loop* loop_ = nullptr;
};

TEST_F(CApi, APartialMergesEveryWorkerAndTheDevice) {
  open(50);
  EXPECT_EQ(coexec_runtime_workers(runtime_), threads);
  const unsigned zero = 0;
  add_array(COEXEC_INPUT, x_);
  ok(coexec_partial_create(runtime_, 1, 4, &zero, add, new_array()));
  use_kernel("sum", 0);
  make_loop([&](Range items, unsigned worker) {
    auto* own = static_cast<unsigned*>(coexec_partial_local(arrays_[1], worker));
    for (std::size_t i = items.begin; i < items.end; ++i) *own += x_[i];
  });
  run_shared();
  EXPECT_EQ(*data_of(arrays_[1]), count * (count - 1) / 2);
  std::set<void*> accumulators{data_of(arrays_[1])};
  for (unsigned i = 0; i < threads; ++i) accumulators.insert(coexec_partial_local(arrays_[1], i));
  EXPECT_EQ(accumulators.size(), threads + 1);

  // The device keeps its copy of an input until it is told.
  std::ranges::fill(x_, 2);
  coexec_array_changed(arrays_[0]);
  run_shared();
  EXPECT_EQ(*data_of(arrays_[1]), 2 * count);
}

TEST_F(CApi, HeldMirrorsSwapAndComeHomeWhenReleased) {
  open(50);
  add_mirror(COEXEC_INPUT, x_);
  add_mirror(COEXEC_OUTPUT, y_);
  make_next_loop();
  run_shared();
  EXPECT_EQ(y_, counting_from(1));

  for (const coexec_mirror* mirror : mirrors_) ok(coexec_mirror_hold(mirror, 1));
  for (int pass = 0; pass < 2; ++pass) {
    ok(coexec_mirror_swap(mirrors_[0], mirrors_[1]));
    run_shared();
  }
  EXPECT_NE(y_, counting_from(3));
  for (const coexec_mirror* mirror : mirrors_) ok(coexec_mirror_hold(mirror, 0));
  EXPECT_EQ(x_, counting_from(2));
  EXPECT_EQ(y_, counting_from(3));
}

TEST_F(CApi, ReleasingTheHandleOfAHeldMirrorCompletesItsHome) {
  open(50);
  add_mirror(COEXEC_INPUT, x_);
  add_mirror(COEXEC_OUTPUT, y_);
  make_next_loop();
  ok(coexec_mirror_hold(mirrors_[1], 1));
  run_shared();
  EXPECT_NE(y_, counting_from(1));
  coexec_mirror_release(std::exchange(mirrors_[1], nullptr));
  EXPECT_EQ(y_, counting_from(1));
}

TEST_F(CApi, WithNoDeviceBodyAPartialIsResetAndMergedInEveryPass) {
  open(0);
  const unsigned zero = 0;
  ok(coexec_partial_create(runtime_, 1, 4, &zero, add, new_array()));
  make_loop([&](Range items, unsigned worker) {
    *static_cast<unsigned*>(coexec_partial_local(arrays_[0], worker)) += items.size();
  });
  for (int pass = 0; pass < 3; ++pass) {
    ok(coexec_loop_run(loop_));
    EXPECT_EQ(*data_of(arrays_[0]), count);
  }
}

TEST_F(CApi, WithNoDeviceBodyALoopIsColdWhenItsCacheIs) {
  static std::vector<int> colds;
  open(0);
  for (int i = 0; i < 2; ++i)
    ok(coexec_array_create(COEXEC_CACHE, nullptr, count, 4, 1, 0, new_array()));
  for (const bool named : {false, true}) {
    colds.clear();
    coexec_loop_release(loop_);
    make_loop([](Range, unsigned) {});
    coexec_loop_on_begin(loop_, [](void*, int cold) { colds.push_back(cold); });
    if (named) ok(coexec_loop_use(loop_, arrays_.data(), 1));
    ok(coexec_loop_run_range(loop_, 0, 10));
    ok(coexec_loop_run(loop_));
    ok(coexec_loop_run(loop_));
    for (const coexec_array* cache : arrays_) {
      coexec_array_changed(cache);
      ok(coexec_loop_run(loop_));
    }
    EXPECT_EQ(colds, (std::vector{1, 1, 0, 1, named ? 0 : 1}));
    coexec_array_changed(arrays_[0]);
  }
}

TEST_F(CApi, ACheckFindsBodiesThatDiffer) {
  open(50);
  add_array(COEXEC_INPUT, x_);
  add_array(COEXEC_OUTPUT, y_);
  make_next_loop();
  EXPECT_EQ(coexec_loop_check(loop_, 0), COEXEC_OK);
  coexec_loop_release(loop_);
  make_next_loop(2);
  EXPECT_EQ(coexec_loop_check(loop_, 0), COEXEC_MISMATCH);
  EXPECT_TRUE(std::string(coexec_last_error()).starts_with("argument 1, item 0, element 0"));
}

TEST_F(CApi, AShapeGivesAKernelItsColumnsAndGroups) {
  open(100);
  add_array(COEXEC_OUTPUT, y_, 12);
  use_kernel("shape", 1);
  coexec_body_shape(body_, 12, 4, 2);
  make_loop([](Range, unsigned) {}, count / 12);
  ok(coexec_loop_run(loop_));
  EXPECT_EQ(y_, Values(count, 1242));
}

TEST_F(CApi, ACallbackThatFailsIsLoggedAndCostsOnlyTime) {
  open(50);
  std::string log;
  const auto keep = [](void* text, const char* line) { *static_cast<std::string*>(text) += line; };
  coexec_runtime_set_log(runtime_, keep, &log);
  add_array(COEXEC_INPUT, x_);
  add_array(COEXEC_OUTPUT, y_);
  const auto copy = [](void* failure, std::size_t begin, std::size_t end, cl_command_queue queue,
                       const cl_mem* buffers) {
    if (const int status = *static_cast<int*>(failure); status != 0 || begin == end) return status;
    return clEnqueueCopyBuffer(queue, buffers[0], buffers[1], 4 * begin, 4 * begin,
                               4 * (end - begin), 0, nullptr, nullptr);
  };
  int failure = 0;
  ok(coexec_body_callback(copy, &failure, 1, arrays_.data(), 2, &body_));
  make_next_loop(0);
  run_shared();
  EXPECT_EQ(y_, x_);
  EXPECT_EQ(log, "");

  failure = 7;
  std::ranges::fill(y_, 0);
  ok(coexec_loop_run(loop_));
  EXPECT_EQ(y_, x_);
  EXPECT_NE(log.find("a callback that returned 7"), std::string::npos) << log;
}

TEST_F(CApi, ACallbacksCommandThatFailsInSilenceIsSeenThroughItsEvent) {
  open(100);
  ok(coexec_array_create(COEXEC_OUTPUT, y_.data(), count, 4, 1, 0, new_array()));
  const auto fill = [](void*, std::size_t begin, std::size_t end, cl_command_queue queue,
                       const cl_mem* buffers) -> int {
    const unsigned seven = 7;
    cl_event event = nullptr;
    clEnqueueFillBuffer(queue, buffers[0], &seven, 4, 0, 4 * (end - begin), 0, nullptr, &event);
    return coexec_callback_watch(event);
  };
  ok(coexec_body_callback(fill, nullptr, 0, arrays_.data(), 1, &body_));
  make_loop([&](Range items, unsigned) { std::fill_n(&y_[items.begin], items.size(), 7); });
  const Fault fault(Fault::Kind::silent);
  ok(coexec_loop_run(loop_));
  EXPECT_STREQ(fault.struck(), "clEnqueueFillBuffer");
  EXPECT_EQ(y_, Values(count, 7));
  EXPECT_EQ(coexec_callback_watch(nullptr), COEXEC_ERROR);
}

TEST_F(CApi, ALoopIsToldWhenItsCacheIsCold) {
  static std::vector<int> colds;
  colds.clear();
  open(0);
  ok(coexec_array_create(COEXEC_CACHE, nullptr, count, 4, 1, 0, new_array()));
  const auto idle = [](void*, std::size_t, std::size_t, cl_command_queue, const cl_mem*) {
    return 0;
  };
  ok(coexec_body_callback(idle, nullptr, 0, arrays_.data(), 1, &body_));
  make_loop([](Range, unsigned) { EXPECT_FALSE(colds.empty()); });
  coexec_loop_on_begin(loop_, [](void*, int cold) { colds.push_back(cold); });
  ok(coexec_loop_run(loop_));
  ok(coexec_loop_run(loop_));
  coexec_array_changed(arrays_[0]);
  ok(coexec_loop_run(loop_));
  EXPECT_EQ(colds, (std::vector{1, 0, 1}));
}

TEST_F(CApi, ARangeRunsAloneAndIsTimed) {
  using namespace std::chrono;
  ok(coexec_runtime_create(nullptr, "device=none threads=1", &runtime_));
  make_loop([&](Range items, unsigned) {
    if (items.begin == 100) std::this_thread::sleep_for(20ms);
    for (std::size_t i = items.begin; i < items.end; ++i) ++y_[i];
  });
  const auto began = steady_clock::now();
  ok(coexec_loop_run_range(loop_, 100, 130));
  EXPECT_LE(coexec_loop_seconds(loop_), duration<double>(steady_clock::now() - began).count());
  EXPECT_GE(coexec_loop_seconds(loop_), 0.02);
  Values expected(count);
  std::fill_n(&expected[100], 30, 1);
  EXPECT_EQ(y_, expected);
  EXPECT_EQ(coexec_loop_run_range(loop_, 0, count + 1), COEXEC_ERROR);
}

TEST_F(CApi, AMirrorOfSharedVirtualMemory) {
  cl_device_id id = test_device_id();
  const std::shared_ptr<_cl_context> context(
      clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr), clReleaseContext);
  const std::shared_ptr<_cl_command_queue> queue(
      clCreateCommandQueue(context.get(), id, 0, nullptr), clReleaseCommandQueue);
  const std::shared_ptr<void> shared(clSVMAlloc(context.get(), CL_MEM_READ_WRITE, bytes, 0),
                                     [&](void* memory) { clSVMFree(context.get(), memory); });
  if (!shared) GTEST_SKIP() << "the device has none";
  open(50, queue.get());
  add_array(COEXEC_INPUT, x_);
  ok(coexec_mirror_svm(runtime_, shared.get(), bytes, &mirrors_.emplace_back()));
  ok(coexec_mirror_array(mirrors_[0], COEXEC_OUTPUT, 4, 1, 0, new_array()));
  make_next_loop();
  run_shared();
  clEnqueueSVMMemcpy(queue.get(), CL_TRUE, y_.data(), shared.get(), bytes, 0, nullptr, nullptr);
  EXPECT_EQ(y_, counting_from(1));
}

}  // namespace
}  // namespace coexec::test
