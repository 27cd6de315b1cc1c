// Passes in step with the caller's queue. An enqueued one runs on a thread of the loop's own.
#include <utility>

#include "runtime/loop/loop_state.hpp"

namespace coexec::detail {

LoopState::~LoopState() {
  if (in_forked_child()) std::ignore = runner_.release();
  if (runner_) runner_->stop([] { return false; });
  if (!bindings_.empty() && !in_forked_child()) runtime_->devices->remember();
}

void LoopState::await_callers_queue() const {
  if ((body_->built == nullptr && !mirrors_.any_on_device()) || in_forked_child()) return;
  check(clFinish(runtime_->devices->adopted()->adopted()), "waiting for the caller's queue");
}

cl_event LoopState::enqueue(std::span<const cl_event> after) {
  const std::shared_ptr<Device> device = runtime_->devices->adopted();
  if (!device || in_forked_child())
    throw Error(options_.name + ": only a runtime that has adopted a queue can enqueue a pass");
  cl_command_queue queue = device->adopted();
  const bool in_order =
      (query<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES) &
       CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;

  struct EnqueuedPass {
    std::vector<Event> before;
    Event done;
    std::optional<Mirrors::Use> use;
  };
  const auto pass = std::make_shared<EnqueuedPass>();
  for (cl_event event : after) {
    check(clRetainEvent(event), "taking an event to wait for");
    pass->before.emplace_back(event);
  }
  if (in_order)
    pass->before.push_back(
        detail::enqueue("enqueuing a pass", nullptr, clEnqueueMarkerWithWaitList, queue));
  pass->done = create<Event>("enqueuing a pass", clCreateUserEvent,
                             query<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT));
  pass->use.emplace(mirrors_);
  cl_event done = pass->done.get();
  check(clRetainEvent(done), "enqueuing a pass");
  Event theirs(done);
  check(clFlush(queue), "enqueuing a pass");

  if (!runner_) runner_ = std::make_unique<TaskThread>();
  ++pending_;
  runner_->post(executor(runtime_->options.executor).in_this_arena([this, pass] {
    try {
      for (const Event& event : pass->before) wait_for(event);
      // After a failure, its results are not there for later passes to use.
      if (!failure_) last_stats_ = run_now({0, items_});
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
    const cl_int status = failure_ ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_COMPLETE;
    // Whoever sees the event end may use the loop at once.
    pass->use.reset();
    --pending_;
    clSetUserEventStatus(pass->done.get(), status);
    passed_.notify();
  }));
  if (in_order)
    std::ignore = detail::enqueue("enqueuing a pass", done, clEnqueueBarrierWithWaitList, queue);
  return theirs.release();
}

PassStats LoopState::wait() {
  for (unsigned seen = 0; seen = passed_.epoch(), pending_ > 0;) passed_.wait(seen, 1);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return last_stats_;
}

}  // namespace coexec::detail
