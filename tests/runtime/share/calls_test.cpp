// A shared kernel is an ordinary Loop, from C++ and from C.
#include <thread>

#include <coexec/coexec.h>

#include "tests/runtime/share/share.hpp"

namespace coexec::test {
namespace {

TEST_F(Share, EnqueuedPassesKeepTheirArgumentsAndTheirPlace) {
  load(triple);
  const Buffer in = buffer(Values(1024));
  for (const cl_command_queue_properties order : {0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}) {
    for (const Options& options : every_policy()) {
      const Buffer x = buffer(Values(1024));
      const Queue queue = make_queue(order);
      const Scalar<unsigned> plus(1);
      Loop loop =
          Runtime(queue.get(), options).share(kernel_.get(), {1024}, {16}, in.get(), x.get(), plus);
      const auto gate = create<Event>("", clCreateUserEvent, context_.get());
      const std::array after{gate.get()};
      Event last(loop.enqueue(after));
      unsigned expected = 1;
      for (unsigned pass = 2; pass < 9; ++pass) {
        pass < 5 ? plus.set(pass) : loop.set_argument(2, pass);
        last.reset(loop.enqueue());
        expected = 3 * expected + pass;
      }
      check(clSetUserEventStatus(gate.get(), CL_COMPLETE), "");
      wait_for(last);
      EXPECT_EQ(read(x), Values(1024, expected));
      const PassStats stats = loop.wait();
      EXPECT_EQ(stats.items, 1024);
      if (options.split.policy == Split::Policy::fixed) {
        EXPECT_NEAR(stats.device_share, options.split.percent, 1);
      }
    }
  }
}

TEST_F(Share, AnEnqueuedPassOutlivesItsLoopAndItsEventCanBeProfiled) {
  load(triple);
  const Buffer in = buffer(Values(1024, 1));
  const Buffer x = buffer(Values(1024));
  queue_ = make_queue(CL_QUEUE_PROFILING_ENABLE);
  const Runtime runtime = halving();
  const auto gate = create<Event>("", clCreateUserEvent, context_.get());
  Event last;
  for (int pass = 0; pass < 3; ++pass) {
    last.reset(runtime.share(kernel_.get(), {1024}, {16}, in.get(), x.get(), 0)
                   .enqueue(std::array{gate.get()}));
  }
  check(clSetUserEventStatus(gate.get(), CL_COMPLETE), "");
  EXPECT_EQ(read(x), Values(1024, 13));
  EXPECT_GT(query<cl_ulong>(clGetEventProfilingInfo, last.get(), CL_PROFILING_COMMAND_END), 0);
}

TEST_F(Share, AnEnqueuedPassKeepsToTheBarriersOfAnOutOfOrderQueue) {
  load(triple);
  const Buffer in = buffer(Values(1024));
  const Buffer x = buffer(Values(1024));
  const Queue queue = make_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  Loop loop = Runtime(queue.get(), on_device(Split::fixed(50)))
                  .share(kernel_.get(), {1024}, {16}, in.get(), x.get(), 0);
  loop.run();
  const auto gate = create<Event>("", clCreateUserEvent, context_.get());
  const unsigned five = 5;
  std::ignore =
      enqueue("", gate.get(), clEnqueueFillBuffer, queue.get(), in.get(), &five, 4, 0, 4096);
  std::ignore = enqueue("", nullptr, clEnqueueBarrierWithWaitList, queue.get());
  const Event done(loop.enqueue());
  // Time enough for a pass that did not wait.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  check(clSetUserEventStatus(gate.get(), CL_COMPLETE), "");
  drain(queue.get());
  EXPECT_EQ(read(x), Values(1024, 5));
}

TEST_F(Share, APassThatIsTooShortIsOnePlainLaunchAndNothingIsBuilt) {
  load(triple);
  const Buffer in = buffer(Values(64));
  const Buffer x = buffer(Values(64, 1));
  const Runtime runtime(queue_.get(), log_.listen({}));
  const Fault meter;
  for (int pass = 0; pass < 10; ++pass) {
    runtime.share(kernel_.get(), {64}, {16}, in.get(), x.get(), 0).run();
    clReleaseEvent(runtime.share(kernel_.get(), {64}, {16}, in.get(), x.get(), 0).enqueue());
  }
  drain(queue_.get());
  const Traffic traffic = meter.take_traffic();
  EXPECT_EQ(traffic.launches, 20);
  EXPECT_EQ(traffic.read + traffic.written + meter.compilations(), 0);
  EXPECT_EQ(read(x), Values(64, 3'486'784'401));
}

TEST_F(Share, ALongKernelIsBuiltInTheBackgroundAndThenTriedUnasked) {
  load(R"(
kernel void k(global uint* x) {
  uint value = x[get_global_id(0)];
  for (uint left = 20000 + value % 8; left > 0; --left) value = (value ^ value >> 15) * 0x2c1b3c6d;
  x[get_global_id(0)] = value;
})");
  Options options = on_device(Split::automatic());
  options.wait_for_devices = false;
  const Runtime runtime(queue_.get(), options);
  EXPECT_EQ(as_plain(runtime, {4096}, {16}, counting(4096)), 100);
  const Clock::time_point until = in_seconds(120);
  while (as_plain(runtime, {4096}, {16}, counting(4096)) == 100) ASSERT_LT(Clock::now(), until);
}

TEST_F(Share, WhatIsLearntOutlivesALoopItsArgumentsAndItsKernel) {
  load(triple);
  const std::array both{buffer(counting(4096)), buffer(counting(4096))};
  const Runtime runtime(queue_.get(), on_device(Split::automatic()));
  // The first is split blindly, and so is a kernel that is not known again.
  const Fault meter;
  for (int pass = 0; pass < 4; ++pass) {
    const PassStats stats = runtime
                                .share(kernel("k").get(), {4096}, {16}, both[pass % 2].get(),
                                       both[1 - pass % 2].get(), pass)
                                .run();
    if (pass < 3) {
      EXPECT_EQ(stats.sides[1].bytes_to_host > 0, pass == 0);
    }
  }
  EXPECT_EQ(meter.compilations(), 2);
}

TEST_F(Share, PassesAreReportedAndTraced) {
  load(triple);
  const Buffer in = buffer(counting(1024));
  const Buffer x = buffer(Values(1024));
  for (const double percent : {50, 100}) {
    std::vector<PassStats> passes;
    Options options = on_device(Split::fixed(percent));
    options.trace = true;
    options.on_pass = [&](const PassStats& pass) { passes.push_back(pass); };
    const Runtime runtime(queue_.get(), options);
    Loop loop = runtime.share(kernel_.get(), {1024}, {16}, in.get(), x.get(), 0);
    loop.run();
    clReleaseEvent(loop.enqueue());
    loop.wait();
    runtime.cancel();
    EXPECT_THROW(loop.run(), Cancelled);
    ASSERT_EQ(passes.size(), 2);
    EXPECT_EQ(passes[1].loop, "k");
    EXPECT_EQ(passes[1].planned_share, percent);
    EXPECT_EQ(passes[1].sides[1].name, found_.info.name);
    std::array<std::size_t, 2> traced{};
    for (const Span& span : passes[1].spans) {
      if (span.kind == Span::Kind::compute) traced[span.side] += span.items.size();
      EXPECT_GE(span.start, passes[1].start);
    }
    EXPECT_THAT(traced, ElementsAre(10.24 * (100 - percent), 10.24 * percent));
  }
}

TEST_F(Share, MistakesAreErrorsThatNameTheirCause) {
  cl_kernel k = load(triple);
  const Buffer in = buffer(Values(64));
  const Buffer x = buffer(Values(64, 1));
  const Runtime runtime = halving();
  const auto refusal = [&](NdRange global, NdRange local, const auto&... arguments) {
    return error_of([&] { runtime.share(k, global, local, arguments...).run(); });
  };
  Values on_host(64);
  EXPECT_THAT(refusal({64}, {16}, in.get(), x.get()),
              HasSubstr("k takes 3 arguments, but is given 2"));
  EXPECT_THAT(
      refusal({64}, {16}, in.get(), x.get(), 1.0),
      testing::AllOf(HasSubstr("the kernel k"), HasSubstr("argument 2 to a value of 8 bytes")));
  EXPECT_THAT(refusal({}, {}, in.get(), x.get(), 1), HasSubstr("one to three dimensions"));
  EXPECT_THAT(refusal({8, 8}, {4}, in.get(), x.get(), 1), HasSubstr("local size has 1"));
  EXPECT_THAT(refusal({64}, {0}, in.get(), x.get(), 1), HasSubstr("cannot be 0"));
  EXPECT_THAT(refusal({-64}, {16}, in.get(), x.get(), 1), HasSubstr("negative"));
  EXPECT_THAT(refusal({64}, {16}, runtime.input(on_host), x.get(), 1),
              HasSubstr("0 is in host memory"));
  EXPECT_THAT(refusal({64}, {16}, runtime.mirror(on_host).input(), x.get(), 1),
              HasSubstr("of a cl_mem"));
  EXPECT_THAT(error_of([&] { runtime.share(nullptr, {1}, {}); }), HasSubstr("null"));
  EXPECT_THAT(error_of([&] { Runtime(on_cpu()).share(k, {64}, {}); }), HasSubstr("from the queue"));
  Loop loop = runtime.share(k, {64}, {16}, in.get(), x.get(), 1);
  EXPECT_THAT(error_of([&] { loop.set_argument(3, 1); }), HasSubstr("no argument 3"));
  EXPECT_EQ(read(x), Values(64, 1));
  EXPECT_THAT(log_.warnings, IsEmpty());
}

TEST_F(Share, ALoopRetainsWhatItUsesAndNothingIsRetainedAfterwards) {
  load(triple);
  const Buffer x = buffer(Values(1024, 1));
  const auto freed = std::make_shared<std::atomic<bool>>();
  {
    Buffer in = buffer(Values(1024, 2));
    clSetMemObjectDestructorCallback(
        in.get(), [](cl_mem /*in*/, void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; },
        freed.get());
    Loop loop = halving().share(kernel("k").get(), {1024}, {16}, in.get(), x.get(), 0);
    in.reset();
    EXPECT_EQ(loop.run().device_share, 50);
    EXPECT_FALSE(*freed);
  }
  EXPECT_EQ(read(x), Values(1024, 5));
  // A driver lets go of a command's buffers on a thread of its own.
  for (int i = 0; i < 2000 && !*freed; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  EXPECT_TRUE(*freed);
}

TEST_F(Share, FromC) {
  load(triple);
  const Buffer in = buffer(counting(1024));
  const Buffer x = buffer(Values(1024));
  coexec_runtime* runtime = nullptr;
  ASSERT_EQ(coexec_runtime_create(queue_.get(), "split=25 cpu_driver=auto", &runtime), COEXEC_OK);
  unsigned plus = 1;
  const std::array<coexec_argument, 3> arguments{
      {COEXEC_BUFFER(in.get()), COEXEC_BUFFER(x.get()), COEXEC_VALUE(plus)}};
  const std::size_t global = 1024;
  const std::size_t local = 16;
  const auto share = [&](unsigned dimensions, coexec_loop** loop) {
    return coexec_share(runtime, kernel_.get(), dimensions, &global, &local, arguments.data(), 3,
                        loop);
  };
  ASSERT_EQ(share(1, nullptr), COEXEC_OK) << coexec_last_error();
  EXPECT_EQ(read(x), counting(1024, 1, 1));

  coexec_loop* loop = nullptr;
  EXPECT_EQ(share(0, &loop), COEXEC_ERROR);
  ASSERT_EQ(share(1, &loop), COEXEC_OK);
  coexec_runtime_release(runtime);
  plus = 7;
  EXPECT_EQ(coexec_loop_set_argument(loop, 2, &arguments[2]), COEXEC_OK);
  EXPECT_EQ(coexec_loop_check(loop, 0), COEXEC_OK);
  EXPECT_EQ(coexec_loop_use(loop, nullptr, 0), COEXEC_ERROR);
  EXPECT_EQ(coexec_loop_run(loop), COEXEC_OK);
  EXPECT_EQ(coexec_loop_device_share(loop), 25);
  coexec_loop_release(loop);
  EXPECT_EQ(read(x), counting(1024, 4, 10));
}

}  // namespace
}  // namespace coexec::test
