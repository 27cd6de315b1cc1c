// Where CPU workers come from.
#pragma once

#include <functional>

#include <coexec/types.hpp>

namespace coexec::detail {

class Executor {
 public:
  virtual ~Executor() = default;

  /// How many workers can run at once.
  virtual unsigned concurrency() const = 0;
  /// Calls `work` once with each number below `workers`, and returns when all have. They need not
  /// run at the same time. `work` must not throw.
  virtual void run(unsigned workers, const std::function<void(unsigned)>& work) const = 0;
  /// Wraps a task for another thread, so that it draws on the workers that the caller would.
  virtual std::function<void()> in_this_arena(std::function<void()> task) const { return task; }
};

/// In a forked child this is plain threads, whatever was asked for.
const Executor& executor(ExecutorKind kind);

}  // namespace coexec::detail
