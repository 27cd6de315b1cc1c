#include "runtime/loop/enqueued_passes.hpp"

#include <utility>

namespace coexec::detail {
namespace {

constexpr const char* enqueuing = "enqueuing a pass";

/// It waits for an out-of-order queue's barriers, and for none of its other commands. On Intel's
/// driver, no marker does that.
Event idle_command(cl_command_queue queue, cl_context context, cl_event after) {
  const cl_uchar zero = 0;
  const auto unread = create<Buffer>(enqueuing, clCreateBuffer, context, 0, 1, nullptr);
  return enqueue(enqueuing, after, clEnqueueFillBuffer, queue, unread.get(), &zero, 1, 0, 1);
}

}  // namespace

bool is_in_order(cl_command_queue queue) {
  return (query<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES) &
          CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
}

EnqueuedPasses::~EnqueuedPasses() {
  if (own_runner_ && in_forked_child()) std::ignore = own_runner_.release();
  if (own_runner_) own_runner_->stop([] { return false; });
}

Event EnqueuedPasses::post(const RuntimeState& runtime, std::span<const cl_event> after,
                           std::function<PassStats()> run, bool as_command) {
  cl_command_queue queue = runtime.devices->adopted()->adopted();
  auto* context = query<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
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
    pass->before.push_back(enqueue(enqueuing, nullptr, clEnqueueMarkerWithWaitList, queue));
  if (!in_order && as_command) pass->before.push_back(idle_command(queue, context, nullptr));
  pass->done = create<Event>(enqueuing, clCreateUserEvent, context);
  pass->run = std::move(run);
  Event done = share(pass->done);
  check(clFlush(queue), enqueuing);

  if (runner_ == nullptr) runner_ = (own_runner_ = std::make_unique<TaskThread>()).get();
  if (!progress_) progress_ = std::make_shared<Progress>();
  ++progress_->pending;
  runner_->post(executor(runtime.options.executor).in_this_arena([progress = progress_, pass] {
    std::exception_ptr& failure = progress->failure;
    try {
      for (const Event& event : pass->before) wait_for(event);
      // After a failure, its results are not there for later passes to use.
      if (!failure) progress->last_stats = pass->run();
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
    const cl_int status = failure ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_COMPLETE;
    // Whoever sees the event end may use the loop at once.
    pass->run = nullptr;
    --progress->pending;
    clSetUserEventStatus(pass->done.get(), status);
    progress->passed.notify();
  }));
  if (!in_order) return as_command ? idle_command(queue, context, done.get()) : std::move(done);
  Event command = enqueue(enqueuing, done.get(), clEnqueueBarrierWithWaitList, queue);
  return as_command ? std::move(command) : std::move(done);
}

void EnqueuedPasses::finish() const {
  if (!progress_) return;
  for (unsigned seen = 0; seen = progress_->passed.epoch(), progress_->pending > 0;)
    progress_->passed.wait(seen, 1);
}

PassStats EnqueuedPasses::wait() {
  if (!progress_) return {};
  finish();
  if (progress_->failure) std::rethrow_exception(std::exchange(progress_->failure, nullptr));
  return progress_->last_stats;
}

}  // namespace coexec::detail
