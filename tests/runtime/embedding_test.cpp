// A program that has its own context, queue, kernels and buffers.
#include <oneapi/tbb/task_arena.h>

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include <coexec/coexec.h>

#include "runtime/base/intervals.hpp"
#include "tests/support/caller.hpp"
#include "tests/support/chooser.hpp"
#include "tests/support/opencl_shim.hpp"
#include "tests/support/overlap_watch.hpp"

namespace coexec::test {
namespace {

using namespace detail;

constexpr std::size_t width = 70;
constexpr std::size_t height = 61;
constexpr const char* source = R"(
kernel void triple(global uint* x, uint plus) { x[get_global_id(0)] = 3 * x[get_global_id(0)] + plus; }
kernel __attribute__((reqd_work_group_size(8, 1, 1))) void grouped(local uint* held, global uint* x) {
  held[get_local_id(0)] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[get_global_id(0)] = held[7 - get_local_id(0)];
}
kernel void smear(global const uint* in, global uint* out) {
  const size_t y = get_global_id(1), at = y * 70 + get_global_id(0);
  out[at] = 3 * in[at] + (y > 0 ? in[at - 70] : 0) + (y < 60 ? in[at + 70] : 0);
})";

void smear(Range rows, const unsigned* in, unsigned* out) {
  for (std::size_t at = rows.begin * width; at < rows.end * width; ++at) {
    out[at] = 3 * in[at] + (at >= width ? in[at - width] : 0) +
              (at < width * (height - 1) ? in[at + width] : 0);
  }
}

class Embedding : public Caller {
 protected:
  void SetUp() override { build(source); }

  /// Adds 1 on the device, and `plus` on the CPU.
  Loop tripler(const Runtime& runtime, const Mirror<unsigned>& x, std::size_t count,
               unsigned plus = 1) {
    const auto cpu = [x, plus](Range items) {
      for (std::size_t i = items.begin; i < items.end; ++i) x.data()[i] = 3 * x.data()[i] + plus;
    };
    return runtime.loop(count, cpu, Runtime::whole_kernel(kernel("triple").get(), x.inout(), 1U));
  }
};

TEST_F(Embedding, TheCallersBufferAtAnyOffsetUnderEveryPolicy) {
  for (const Options& options : every_policy()) {
    for (const std::size_t skip : {std::size_t{0}, std::size_t{3}, found_.info.alignment / 4}) {
      const Buffer data = buffer(counting(skip + 1004));
      Witness witness;
      const Runtime runtime(queue_.get(), witness.listen(options));
      Loop loop = tripler(runtime, runtime.mirror<unsigned>(data.get(), 1001, 4 * skip), 1001);
      Values expected = counting(skip + 1004);
      for (unsigned pass = 0; pass < 3; ++pass) {
        // The caller's own commands come between passes.
        for (const std::size_t at : {skip, skip + 1000}) {
          std::ignore = enqueue("", nullptr, clEnqueueFillBuffer, queue_.get(), data.get(), &pass,
                                4, 4 * at, 4);
          expected[at] = pass;
        }
        const double share = loop.run().device_share;
        EXPECT_TRUE(share > 30 || options.split.policy != Split::Policy::fixed);
        for (std::size_t i = skip; i < skip + 1001; ++i) expected[i] = 3 * expected[i] + 1;
        ASSERT_EQ(read(data), expected);
      }
      EXPECT_TRUE(witness.warnings.empty());
    }
  }
}

TEST_F(Embedding, TwoMirrorsOfOneBufferAreNotABufferBesideItsPart) {
  const OverlapWatch watch;
  const std::size_t half = round_up(width * height, found_.info.alignment);
  const Buffer data = buffer(counting(2 * half));
  const Runtime runtime(queue_.get(), on_device(Split::fixed(100)));
  const auto in = runtime.mirror<unsigned>(data.get(), width * height);
  const auto out = runtime.mirror<unsigned>(data.get(), width * height, 4 * half);
  const DeviceBody body =
      Runtime::whole_kernel(source, "smear", in.input(width, 1), out.output(width)).by_rows(width);
  runtime
      .loop(
          height, [](Range) { FAIL(); }, body)
      .run();
  Values expected = counting(2 * half);
  smear({0, height}, expected.data(), &expected[half]);
  EXPECT_EQ(read(data), expected);
  EXPECT_EQ(watch.overlaps(), std::vector<std::string>());
}

TEST_F(Embedding, ASilentFailureToReadOrWriteTheCallersBufferIsAnError) {
  std::size_t struck = 0;
  for (std::size_t position = 0; position < 6; ++position) {
    const Buffer data = buffer(counting(1000));
    Log log;
    const Runtime runtime(queue_.get(), log.listen(on_device(Split::fixed(50))));
    Loop loop = tripler(runtime, runtime.mirror<unsigned>(data.get(), 1000), 1000);
    const Fault fault(Fault::Kind::silent, position);
    const std::string error = error_of([&] { loop.run(); });
    struck += fault.struck() != nullptr ? 1 : 0;
    EXPECT_EQ(error.starts_with("part of a mirror was lost"), fault.struck() != nullptr) << error;
  }
  EXPECT_GE(struck, 3);
}

TEST_F(Embedding, SharedVirtualMemory) {
  auto* shared = static_cast<unsigned*>(clSVMAlloc(context_.get(), CL_MEM_READ_WRITE, 4000, 0));
  if (shared == nullptr) GTEST_SKIP() << "the device has none";
  Values values = counting(1000);
  std::ignore =
      enqueue("", nullptr, clEnqueueSVMMemcpy, queue_.get(), CL_FALSE, shared, values.data(), 4000);
  {
    const Runtime runtime(queue_.get(), on_device(Split::fixed(50)));
    EXPECT_EQ(tripler(runtime, runtime.mirror_svm(shared, 1000), 1000).run().device_share, 50);
  }
  std::ignore =
      enqueue("", nullptr, clEnqueueSVMMemcpy, queue_.get(), CL_TRUE, values.data(), shared, 4000);
  EXPECT_EQ(values, counting(1000, 3, 1));
  clSVMFree(context_.get(), shared);
}

TEST_F(Embedding, AnEnqueuedPassWaitsForEventsAndKeepsItsPlaceInTheQueue) {
  for (const int order : {0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}) {
    queue_ = make_queue(order);
    const Buffer data = buffer(Values(1000));
    const Runtime runtime(queue_.get(), on_device(Split::fixed(50)));
    const auto x = runtime.mirror<unsigned>(data.get(), 1000);
    Loop loop = tripler(runtime, x, 1000);
    const auto gate = create<Event>("", clCreateUserEvent, context_.get());
    const Values start = counting(1000);
    const Event written = enqueue("", gate.get(), clEnqueueWriteBuffer, queue_.get(), data.get(),
                                  CL_FALSE, 0, 4000, start.data());
    const std::vector<cl_event> after(order != 0 ? 1 : 0, written.get());
    const Event first(loop.enqueue(after));
    const Event second(loop.enqueue());
    EXPECT_EQ(error_of([&] { loop.run(); }), "loop has enqueued passes. Call Loop::wait() first.");
    EXPECT_TRUE(error_of([&] { x.hold(); }).starts_with("a mirror cannot be held while"));
    clSetUserEventStatus(gate.get(), CL_COMPLETE);
    EXPECT_EQ(read(data, order != 0 ? second.get() : nullptr), counting(1000, 9, 4));
    EXPECT_EQ(loop.wait().device_share, 50);
  }
}

TEST_F(Embedding, AnEnqueuedPassThatThrowsFailsItsEvent) {
  const Pose nvidia({.waits_succeed = true});
  queue_ = make_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  Loop loop = Runtime(queue_.get(), on_cpu()).loop(9, [](Range) { throw Error("no"); }, {});
  const Event done(loop.enqueue());
  EXPECT_EQ(error_of([&] { loop.wait(); }), "no");
  EXPECT_NE(error_of([&] { wait_for(done); }), "no error");
}

#ifndef __SANITIZE_THREAD__
TEST_F(Embedding, WorkersAreThoseOfTheCallersArena) {
  tbb::task_arena(5).execute([&] {
    std::atomic<int> elsewhere = 0;
    Loop loop =
        Runtime(queue_.get(), on_cpu())
            .loop(999, [&](Range) { elsewhere += tbb::this_task_arena::max_concurrency() != 5; },
                  {});
    loop.run();
    const Event done(loop.enqueue());
    EXPECT_EQ(loop.wait().items, 999);
    EXPECT_EQ(elsewhere, 0);
  });
}
#endif

TEST_F(Embedding, AKernelKeepsItsGroupsAndItsLocalMemory) {
  Values x = counting(808);
  const detail::Kernel grouped = kernel("grouped");
  clSetKernelArg(grouped.get(), 0, 32, nullptr);
  const Runtime runtime(queue_.get(), on_device(Split::fixed(37)));
  const auto cpu = [&](Range items) {
    for (std::size_t at = items.begin; at < items.end; at += 8)
      std::ranges::reverse(std::span(x).subspan(at, 8));
  };
  EXPECT_GT(runtime.loop(808, cpu, Runtime::whole_kernel(grouped.get(), keep, runtime.inout(x)))
                .run()
                .device_share,
            30);
  for (unsigned i = 0; i < 808; ++i) ASSERT_EQ(x[i], i ^ 7);
}

TEST_F(Embedding, NothingIsRetainedAfterwards) {
  const Buffer data = buffer(Values(1000));
  const detail::Kernel triple = kernel("triple");
  const auto references = [&] {
    // A buffer keeps the event of its last command, and so its queue and context.
    read(data);
    return std::array{query<cl_uint>(clGetContextInfo, context_.get(), CL_CONTEXT_REFERENCE_COUNT),
                      query<cl_uint>(clGetCommandQueueInfo, queue_.get(), CL_QUEUE_REFERENCE_COUNT),
                      query<cl_uint>(clGetMemObjectInfo, data.get(), CL_MEM_REFERENCE_COUNT),
                      query<cl_uint>(clGetKernelInfo, triple.get(), CL_KERNEL_REFERENCE_COUNT)};
  };
  const auto before = references();
  {
    const Runtime runtime(queue_.get(), on_device(Split::fixed(50)));
    Loop loop = runtime.loop(
        1000, [](Range) {},
        Runtime::whole_kernel(triple.get(), runtime.mirror<unsigned>(data.get(), 1000).inout(),
                              1U));
    loop.run();
    EXPECT_NE(references(), before);
  }
  // A driver lets go of its finished commands in its own time.
  poll_until([&] { return references() == before; }, 5000);
  EXPECT_EQ(references(), before);
}

struct Stencil {
  explicit Stencil(const Runtime& runtime)
      : now(runtime.mirror(plate)),
        next(runtime.mirror(spare)),
        loop(runtime.loop(
            height, [this](Range rows) { smear(rows, now.data(), next.data()); },
            Runtime::whole_kernel(source, "smear", now.input(width, 1), next.output(width))
                .by_rows(width))) {}

  PassStats step() {
    PassStats stats = loop.run();
    now.swap(next);
    const Values before = expected;
    smear({0, height}, before.data(), expected.data());
    return stats;
  }

  Values plate = counting(width * height);
  Values spare = plate;
  Values expected = plate;
  Mirror<unsigned> now;
  Mirror<unsigned> next;
  Loop loop;
};

TEST(Mirror, OnlyTheBorderMovesWhileItIsHeld) {
  for (Options options : every_policy()) {
    for (const std::string& devices : {device(), two_devices()}) {
      options.device = devices;
      Stencil stencil{Runtime(caching(options))};
      stencil.now.hold();
      stencil.next.hold();
      for (int step = 0; step < 8; ++step) {
        const PassStats stats = stencil.step();
        if (step == 0 || options.split.policy != Split::Policy::fixed) continue;
        EXPECT_LE(stats.sides[1].bytes_to_device, 4 * width);
        EXPECT_EQ(stats.sides[1].bytes_to_host, 0);
      }
      EXPECT_TRUE(stencil.plate != stencil.expected ||
                  options.split.policy != Split::Policy::fixed);
      stencil.now.release();
      EXPECT_EQ(stencil.plate, stencil.expected);
    }
  }
}

TEST(Mirror, ALostDeviceGivesTheRightResultOrAnError) {
  std::size_t errors = 0;
  std::size_t recoveries = 0;
  for (std::size_t trial = 0; trial < 60; ++trial) {
    Log log;
    Stencil stencil{Runtime(log.listen(caching(on_device(Split::fixed(50), MemoryKind::copy))))};
    stencil.now.hold();
    stencil.next.hold();
    const Fault fault(trial < 45 ? Fault::Kind::error : Fault::Kind::silent, trial % 45);
    const std::string error = error_of([&] {
      for (int step = 0; step < 2; ++step) stencil.step();
      stencil.now.release();
    });
    errors += error.starts_with("part of a mirror was lost") ? 1 : 0;
    recoveries += error == "no error" && fault.struck() != nullptr ? 1 : 0;
    EXPECT_TRUE(error == "no error" ? stencil.plate == stencil.expected
                                    : error.starts_with("part of a mirror was lost"))
        << error;
  }
  EXPECT_GT(errors, 0);
  EXPECT_GT(recoveries, 0);
}

TEST_F(Embedding, ACheckSaysWhereTheBodiesDifferAndChangesNothing) {
  const Buffer data = buffer(counting(1000));
  const Runtime runtime(queue_.get(), on_device(Split::automatic()));
  const auto x = runtime.mirror<unsigned>(data.get(), 1000);
  EXPECT_TRUE(tripler(runtime, x, 1000).check().empty());
  const std::vector<Mismatch> found = tripler(runtime, x, 1000, 2).check(0, 3);
  ASSERT_EQ(found.size(), 3);
  EXPECT_EQ(found[0].message, "argument 0, item 0, element 0: the CPU gives 0x00000002, but " +
                                  found_.info.name + " gives 0x00000001");
  EXPECT_GT(found[2].item, 990);
  EXPECT_EQ(read(data), counting(1000));

  std::vector<float> y(10);
  Loop close = runtime.loop(
      10, [&](Range items) { std::fill_n(&y[items.begin], items.size(), 1.001F); },
      Runtime::whole_kernel("kernel void one(global float* y) { y[get_global_id(0)] = 1; }", "one",
                            runtime.output(y)));
  EXPECT_FALSE(close.check(1e-4).empty());
  EXPECT_TRUE(close.check(1e-2).empty());
}

TEST_F(Embedding, MisuseIsAClearError) {
  const Runtime runtime(queue_.get(), on_cpu());
  const Buffer data = buffer(Values(10));
  const auto x = runtime.mirror<unsigned>(data.get(), 10);
  const auto expect = [](const char* words, const std::function<void()>& misuse) {
    const std::string error = error_of(misuse);
    EXPECT_NE(error.find(words), std::string::npos) << error;
  };
  const auto nothing = [](Range) {};
  expect("does not fit a buffer of 40", [&] { runtime.mirror<unsigned>(data.get(), 10, 4); });
  expect("adopted a queue", [&] { Runtime(on_cpu()).mirror<unsigned>(data.get(), 10); });
  expect("adopted a queue", [&] {
    Runtime(on_cpu()).loop(1, nothing, Runtime::whole_kernel(kernel("triple").get()));
  });
  expect("as two arguments", [&] {
    runtime.loop(10, nothing, Runtime::whole_kernel(source, "smear", x.input(), x.output()));
  });
  expect("needs a whole-array body",
         [&] { runtime.loop(10, nothing, Runtime::kernel(source, "triple", x.inout())); });
  expect("takes 2 arguments", [&] {
    runtime.loop(10, nothing, Runtime::whole_kernel(kernel("triple").get(), 1, 2, 3));
  });
  expect("one size", [&] { x.swap(runtime.mirror<unsigned>(data.get(), 9)); });
  expect("no device", [&] { Runtime(on_cpu()).loop(1, nothing, {}).check(); });

  const cl_image_format format{CL_RGBA, CL_FLOAT};
  const cl_image_desc shape{
      .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 4, .image_height = 4};
  const Buffer image(clCreateImage(context_.get(), 0, &format, &shape, nullptr, nullptr));
  if (image) expect("images cannot be shared", [&] { runtime.mirror<float>(image.get(), 4); });
}

TEST_F(Embedding, FromC) {
  coexec_runtime* runtime = nullptr;
  EXPECT_EQ(coexec_runtime_create(nullptr, "threads=2 spilt=5", &runtime), COEXEC_ERROR);
  EXPECT_STREQ(coexec_last_error(), "the option \"spilt=5\" has an unknown name or a bad value");
  ASSERT_EQ(coexec_runtime_create(queue_.get(), "split=50 threads=1", &runtime), COEXEC_OK);

  const Buffer data = buffer(counting(1000));
  coexec_mirror* mirror = nullptr;
  std::array<coexec_array*, 2> arrays{};
  coexec_body* body = nullptr;
  coexec_loop* loop = nullptr;
  const unsigned one = 1;
  const auto cpu = [](void* user, std::size_t begin, std::size_t end, unsigned, int) {
    auto* x = static_cast<unsigned*>(coexec_array_data(static_cast<coexec_array*>(user)));
    for (std::size_t i = begin; i < end; ++i) x[i] = 3 * x[i] + 1;
    return x[end - 1] > 5000 ? 7 : 0;
  };
  const detail::Kernel triple = kernel("triple");
  ASSERT_FALSE(coexec_mirror_buffer(runtime, data.get(), 0, 4000, &mirror) ||
               coexec_mirror_array(mirror, COEXEC_INOUT, 4, 1, 0, arrays.data()) ||
               coexec_scalar_create(&one, 4, &arrays[1]) ||
               coexec_body_kernel(triple.get(), arrays.data(), 2, &body) ||
               coexec_loop_create(runtime, 1000, 1, cpu, arrays[0], body, &loop))
      << coexec_last_error();
  coexec_body_release(body);
  coexec_mirror_release(mirror);
  EXPECT_EQ(coexec_loop_enqueue(loop, nullptr, 0, nullptr), COEXEC_OK);
  EXPECT_EQ(read(data), counting(1000, 3, 1));
  EXPECT_EQ(coexec_loop_wait(loop), COEXEC_OK);
  EXPECT_EQ(coexec_loop_device_share(loop), 50);
  EXPECT_EQ(coexec_loop_run(loop), COEXEC_BODY_FAILED);
  EXPECT_STREQ(coexec_last_error(), "the CPU body returned 7");
  coexec_runtime_cancel(runtime);
  EXPECT_EQ(coexec_loop_run(loop), COEXEC_CANCELLED);
  EXPECT_EQ(coexec_loop_run(nullptr), COEXEC_ERROR);
  coexec_runtime_release(runtime);
  coexec_loop_release(loop);
  for (coexec_array* array : arrays) coexec_array_release(array);
}

TEST_F(Embedding, AHeldMirrorThatCReleasesComesHomeAfterItsEnqueuedPass) {
  const Buffer data = buffer(counting(1000));
  const auto gate = create<Event>("", clCreateUserEvent, context_.get());
  cl_event after = gate.get();
  coexec_runtime* runtime = nullptr;
  coexec_mirror* mirror = nullptr;
  coexec_array* array = nullptr;
  coexec_loop* loop = nullptr;
  const auto cpu = [](void* user, std::size_t begin, std::size_t end, unsigned, int) {
    auto* x = static_cast<unsigned*>(coexec_array_data(static_cast<coexec_array*>(user)));
    for (std::size_t i = begin; i < end; ++i) ++x[i];
    return 0;
  };
  ASSERT_FALSE(coexec_runtime_create(queue_.get(), "threads=1", &runtime) ||
               coexec_mirror_buffer(runtime, data.get(), 0, 4000, &mirror) ||
               coexec_mirror_array(mirror, COEXEC_INOUT, 4, 1, 0, &array) ||
               coexec_loop_create(runtime, 1000, 1, cpu, array, nullptr, &loop) ||
               coexec_loop_use(loop, &array, 1) || coexec_mirror_hold(mirror, 1) ||
               coexec_loop_enqueue(loop, &after, 1, nullptr))
      << coexec_last_error();
  coexec_mirror_release(mirror);
  clSetUserEventStatus(after, CL_COMPLETE);
  EXPECT_EQ(read(data), counting(1000, 1, 1));
  coexec_loop_release(loop);
  coexec_array_release(array);
  coexec_runtime_release(runtime);
}

}  // namespace
}  // namespace coexec::test
