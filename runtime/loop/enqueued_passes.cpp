#include "runtime/loop/enqueued_passes.hpp"

#include <utility>

namespace coexec::detail {

bool is_in_order(cl_command_queue queue) {
  return (query<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES) &
          CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
}

EnqueuedPasses::~EnqueuedPasses() {
  if (runner_ && in_forked_child()) std::ignore = runner_.release();
  finish();
}

void EnqueuedPasses::finish() {
  if (runner_) runner_->stop([] { return false; });
}

cl_event EnqueuedPasses::post(const RuntimeState& runtime, std::span<const cl_event> after,
                              std::function<PassStats()> run) {
  cl_command_queue queue = runtime.devices->adopted()->adopted();
  const bool in_order = is_in_order(queue);

  struct EnqueuedPass {
    std::vector<Event> before;
    Event done;
    std::function<PassStats()> run;
  };
  const auto pass = std::make_shared<EnqueuedPass>();
  for (cl_event event : after) {
    check(clRetainEvent(event), "taking an event to wait for");
    pass->before.emplace_back(event);
  }
  if (in_order)
    pass->before.push_back(
        enqueue("enqueuing a pass", nullptr, clEnqueueMarkerWithWaitList, queue));
  pass->done = create<Event>("enqueuing a pass", clCreateUserEvent,
                             query<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT));
  pass->run = std::move(run);
  cl_event done = pass->done.get();
  check(clRetainEvent(done), "enqueuing a pass");
  Event theirs(done);
  check(clFlush(queue), "enqueuing a pass");

  if (!runner_) runner_ = std::make_unique<TaskThread>();
  ++pending_;
  runner_->post(executor(runtime.options.executor).in_this_arena([this, pass] {
    try {
      for (const Event& event : pass->before) wait_for(event);
      // After a failure, its results are not there for later passes to use.
      if (!failure_) last_stats_ = pass->run();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
    const cl_int status = failure_ ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_COMPLETE;
    // Whoever sees the event end may use the loop at once.
    pass->run = nullptr;
    --pending_;
    clSetUserEventStatus(pass->done.get(), status);
    passed_.notify();
  }));
  if (in_order)
    std::ignore = enqueue("enqueuing a pass", done, clEnqueueBarrierWithWaitList, queue);
  return theirs.release();
}

PassStats EnqueuedPasses::wait() {
  for (unsigned seen = 0; seen = passed_.epoch(), pending_ > 0;) passed_.wait(seen, 1);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return last_stats_;
}

}  // namespace coexec::detail
