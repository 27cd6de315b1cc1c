#include "runtime/device/agent.hpp"

#include <deque>

#include "runtime/cpu/process.hpp"

namespace coexec::detail {

void Bell::ring() {
  {
    const std::lock_guard lock(mutex_);
    ++rings_;
  }
  rung_.notify_all();
}

void Bell::wait(unsigned seen, double seconds) {
  // Sleeping and waking cost more than a short launch does. With few cores, so does a long spin.
  static const double spin_seconds = usable_cores() >= 8 ? 500e-6 : 60e-6;
  for (const auto until = in_seconds(spin_seconds); Clock::now() < until;) {
    if (rings_ != seen) return;
    std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  rung_.wait_until(lock, in_seconds(seconds), [&] { return rings_ != seen; });
}

struct Agent::Inbox {
  std::mutex mutex;
  std::deque<std::function<void()>> jobs;
  bool closed = false;
  std::atomic<bool> ended = false;
  Bell posted;
  Bell ending;

  void serve() {
    constexpr double idle_seconds = 3600;
    for (;;) {
      const unsigned seen = posted.rings();
      std::unique_lock lock(mutex);
      if (!jobs.empty()) {
        const std::function<void()> job = std::move(jobs.front());
        jobs.pop_front();
        lock.unlock();
        job();
      } else if (closed) {
        break;
      } else {
        lock.unlock();
        posted.wait(seen, idle_seconds);
      }
    }
    ended = true;
    ending.ring();
  }
};

Agent::Agent() : inbox_(std::make_shared<Inbox>()) {}

Agent::~Agent() {
  stop([] { return true; });
}

void Agent::post(std::function<void()> job) {
  {
    const std::lock_guard lock(inbox_->mutex);
    if (inbox_->closed) return;
    if (!thread_.joinable()) thread_ = std::thread([inbox = inbox_] { inbox->serve(); });
    inbox_->jobs.push_back(std::move(job));
  }
  inbox_->posted.ring();
}

void Agent::stop(const std::function<bool()>& give_up) {
  {
    const std::lock_guard lock(inbox_->mutex);
    inbox_->closed = true;
  }
  if (!thread_.joinable()) return;
  inbox_->posted.ring();
  for (unsigned seen = 0; seen = inbox_->ending.rings(), !inbox_->ended;) {
    if (give_up()) return thread_.detach();
    inbox_->ending.wait(seen, watch_seconds);
  }
  thread_.join();
}

}  // namespace coexec::detail
