// A thread that runs tasks in order, and can be left behind if one never returns.
#pragma once

#include <functional>
#include <memory>
#include <thread>

namespace coexec::detail {

class TaskThread {
 public:
  /// A device waits for what an `urgent` one does.
  enum class Priority { usual, urgent };

  explicit TaskThread(Priority priority = Priority::usual);
  TaskThread(const TaskThread&) = delete;
  TaskThread& operator=(const TaskThread&) = delete;
  ~TaskThread();

  /// `task` must not throw, and must own whatever it uses. The first starts the thread.
  void post(std::function<void()> task);
  /// Waits for the tasks so far and ends the thread, unless `give_up` says to leave it, or it is
  /// the caller. The process's exit then waits for it, briefly.
  void stop(const std::function<bool()>& give_up);

 private:
  struct Inbox;
  class Stragglers;

  std::shared_ptr<Inbox> inbox_;
  Priority priority_;
  std::thread thread_;
};

}  // namespace coexec::detail
