#include "runtime/base/task_thread.hpp"

#include <deque>

#include "runtime/base/event_count.hpp"
#include "runtime/base/process.hpp"

namespace coexec::detail {

struct TaskThread::Inbox {
  std::mutex mutex;
  std::deque<std::function<void()>> tasks;
  bool closed = false;
  std::atomic<bool> ended = false;
  EventCount posted;
  EventCount ending;

  void serve() {
    constexpr double idle_seconds = 3600;
    for (;;) {
      const unsigned seen = posted.epoch();
      std::unique_lock lock(mutex);
      if (!tasks.empty()) {
        const std::function<void()> task = std::move(tasks.front());
        tasks.pop_front();
        lock.unlock();
        task();
      } else if (closed) {
        break;
      } else {
        lock.unlock();
        posted.wait(seen, idle_seconds);
      }
    }
    ended = true;
    ending.notify();
  }
};

TaskThread::TaskThread(Priority priority)
    : inbox_(std::make_shared<Inbox>()), priority_(priority) {}

TaskThread::~TaskThread() {
  stop([] { return true; });
}

void TaskThread::post(std::function<void()> task) {
  {
    const std::lock_guard lock(inbox_->mutex);
    if (inbox_->closed) return;
    if (!thread_.joinable()) {
      thread_ = std::thread([inbox = inbox_, priority = priority_] {
        if (priority == Priority::urgent) ask_for_short_slices();
        inbox->serve();
      });
    }
    inbox_->tasks.push_back(std::move(task));
  }
  inbox_->posted.notify();
}

void TaskThread::stop(const std::function<bool()>& give_up) {
  {
    const std::lock_guard lock(inbox_->mutex);
    inbox_->closed = true;
  }
  if (!thread_.joinable()) return;
  inbox_->posted.notify();
  for (unsigned seen = 0; seen = inbox_->ending.epoch(), !inbox_->ended;) {
    if (give_up()) return thread_.detach();
    inbox_->ending.wait(seen, watch_seconds);
  }
  thread_.join();
}

}  // namespace coexec::detail
