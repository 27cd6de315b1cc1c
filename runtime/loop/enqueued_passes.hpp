// Passes in step with the caller's queue. They run in order, on a thread of the loop's own.
#pragma once

#include "runtime/loop/runtime_state.hpp"

namespace coexec::detail {

bool is_in_order(cl_command_queue queue);

class EnqueuedPasses {
 public:
  EnqueuedPasses() = default;
  EnqueuedPasses(const EnqueuedPasses&) = delete;
  EnqueuedPasses& operator=(const EnqueuedPasses&) = delete;
  ~EnqueuedPasses();

  /// As Loop::enqueue, on the adopted queue. `run` is destroyed before its event ends.
  cl_event post(const RuntimeState& runtime, std::span<const cl_event> after,
                std::function<PassStats()> run);
  std::size_t pending() const { return pending_; }
  /// For Loop::run.
  void refuse_if_pending(const std::string& loop) const {
    if (pending_ > 0) throw Error(loop + " has enqueued passes. Call Loop::wait() first.");
  }
  /// As Loop::wait.
  PassStats wait();
  /// For the loop's destructor: waits for them, and takes no more.
  void finish();

 private:
  /// The next two are the runner's until it is 0.
  std::atomic<std::size_t> pending_ = 0;
  PassStats last_stats_;
  std::exception_ptr failure_;
  EventCount passed_;
  std::unique_ptr<TaskThread> runner_;
};

}  // namespace coexec::detail
