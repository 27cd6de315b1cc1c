// A thread that runs jobs in order, and can be left behind if one never returns.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

namespace coexec::detail {

/// Wakes a thread that is waiting for something to change.
class Bell {
 public:
  /// Read this before testing the condition, and give it to wait().
  unsigned rings() const { return rings_.load(); }
  void ring();
  /// Returns after a further ring, or after `seconds`.
  void wait(unsigned seen, double seconds);

 private:
  std::mutex mutex_;
  std::condition_variable rung_;
  std::atomic<unsigned> rings_ = 0;
};

/// How often a waiting thread looks for cancellation and missed deadlines.
constexpr double watch_seconds = 0.02;

class Agent {
 public:
  Agent();
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent();

  /// `job` must not throw, and must own whatever it uses. The first starts the thread.
  void post(std::function<void()> job);
  /// Waits for the jobs so far and ends the thread, unless `give_up` says to leave it.
  void stop(const std::function<bool()>& give_up);

 private:
  struct Inbox;

  std::shared_ptr<Inbox> inbox_;
  std::thread thread_;
};

}  // namespace coexec::detail
