#include "runtime/base/task_thread.hpp"

#include <cstdlib>
#include <deque>
#include <list>
#include <utility>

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

  /// False if `give_up` says to stop waiting.
  bool await_end(const std::function<bool()>& give_up) {
    for (unsigned seen = 0; seen = ending.epoch(), !ended;) {
      if (give_up()) return false;
      ending.wait(seen, watch_seconds);
    }
    return true;
  }
};

/// The threads that have been left behind, which may outlive their runtimes. One that came back
/// into its driver while exit() was destroying the driver's statics would crash the process, so
/// exit() first gives them time to end.
class TaskThread::Stragglers {
 public:
  static void add(std::shared_ptr<Inbox> inbox, std::thread thread) {
    Stragglers& all = of_process();
    const std::lock_guard lock(all.mutex_);
    all.threads_.remove_if([](Straggler& earlier) {
      const bool ended = earlier.inbox->ended;
      if (ended) earlier.thread.join();
      return ended;
    });
    all.threads_.push_back({std::move(inbox), std::move(thread)});
    // Each time: handlers run in reverse order, and a driver may have made statics since the last.
    std::atexit(await_all);
  }

 private:
  struct Straggler {
    std::shared_ptr<Inbox> inbox;
    std::thread thread;
  };

  /// Never destroyed, since a runtime may end after any static.
  static Stragglers& of_process() {
    static auto* const all = new Stragglers();
    return *all;
  }

  static void await_all() {
    constexpr double grace_seconds = 2;
    if (in_forked_child()) return;
    std::unique_lock lock(of_process().mutex_);
    std::list<Straggler> threads = std::exchange(of_process().threads_, {});
    lock.unlock();
    const Clock::time_point until = in_seconds(grace_seconds);
    for (auto& [inbox, thread] : threads)
      inbox->await_end([until] { return Clock::now() > until; }) ? thread.join() : thread.detach();
  }

  std::mutex mutex_;
  std::list<Straggler> threads_;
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
  // A task may have held the last handle to the thread's owner.
  const bool ended = thread_.get_id() != std::this_thread::get_id() && inbox_->await_end(give_up);
  ended ? thread_.join() : Stragglers::add(inbox_, std::move(thread_));
}

}  // namespace coexec::detail
