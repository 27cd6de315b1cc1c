#include "runtime/base/event_count.hpp"

#include <thread>

#include "runtime/base/process.hpp"

namespace coexec::detail {

void EventCount::notify() {
  {
    const std::lock_guard lock(mutex_);
    ++epoch_;
  }
  advanced_.notify_all();
}

void EventCount::wait(unsigned seen, double seconds) {
  // Sleeping and waking cost more than a short launch does. With few cores, so does a long spin.
  static const double spin_seconds = usable_cores() >= 8 ? 500e-6 : 60e-6;
  for (const auto until = in_seconds(spin_seconds); Clock::now() < until;) {
    if (epoch_ != seen) return;
    std::this_thread::yield();
  }
  sleep(seen, seconds);
}

void EventCount::sleep(unsigned seen, double seconds) {
  std::unique_lock lock(mutex_);
  advanced_.wait_until(lock, in_seconds(seconds), [&] { return epoch_ != seen; });
}

}  // namespace coexec::detail
