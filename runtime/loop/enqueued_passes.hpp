// Passes in step with the caller's queue. They run in order, on a thread of the runtime's.
#pragma once

#include "runtime/loop/runtime_state.hpp"

namespace coexec::detail {

bool is_in_order(cl_command_queue queue);

/// Of one loop.
class EnqueuedPasses {
 public:
  /// They run on `runner`, and may then outlive this. Without one they have a thread of their own.
  explicit EnqueuedPasses(TaskThread* runner = nullptr) : runner_(runner) {}
  EnqueuedPasses(const EnqueuedPasses&) = delete;
  EnqueuedPasses& operator=(const EnqueuedPasses&) = delete;
  ~EnqueuedPasses();

  /// As Loop::enqueue, on the adopted queue. `run` is destroyed before its event ends. `as_command`
  /// gives it a place in an out-of-order queue too, so that barriers and clFinish hold for it, and
  /// makes its event the queue's, which can be profiled.
  Event post(const RuntimeState& runtime, std::span<const cl_event> after,
             std::function<PassStats()> run, bool as_command = false);
  /// For Loop::run.
  void refuse_if_pending(const std::string& loop) const {
    if (progress_ && progress_->pending > 0)
      throw Error(loop + " has enqueued passes. Call Loop::wait() first.");
  }
  /// Until they have ended.
  void finish() const;
  /// As Loop::wait.
  PassStats wait();

 private:
  struct Progress {
    /// The next two are the runner's until it is 0.
    std::atomic<std::size_t> pending = 0;
    PassStats last_stats;
    std::exception_ptr failure;
    EventCount passed;
  };

  TaskThread* runner_;
  std::unique_ptr<TaskThread> own_runner_;
  std::shared_ptr<Progress> progress_;
};

}  // namespace coexec::detail
