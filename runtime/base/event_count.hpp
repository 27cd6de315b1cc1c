// Wakes a thread that is waiting for something to change.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace coexec::detail {

/// How often a waiting thread looks for cancellation and missed deadlines.
constexpr double watch_seconds = 0.02;

class EventCount {
 public:
  /// Read this before testing the condition, and give it to wait().
  unsigned epoch() const { return epoch_.load(); }
  void notify();
  /// Returns after a further notify(), or after `seconds`.
  void wait(unsigned seen, double seconds);
  /// The same, but it never spins, and so wakes later.
  void sleep(unsigned seen, double seconds);

 private:
  std::mutex mutex_;
  std::condition_variable advanced_;
  std::atomic<unsigned> epoch_ = 0;
};

}  // namespace coexec::detail
