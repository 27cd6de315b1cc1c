// Threads that help a device's feeder to copy. One core cannot fill a bus.
#pragma once

#include <deque>

#include <coexec/types.hpp>

#include "runtime/base/task_thread.hpp"

namespace coexec::detail {

/// The bytes that one core copies in a second, while others do too.
constexpr double core_copy_rate = 3e9;

class CopyPool {
 public:
  /// Threads start when they are first needed.
  CopyPool() = default;
  CopyPool(const CopyPool&) = delete;
  CopyPool& operator=(const CopyPool&) = delete;
  ~CopyPool();

  /// How many threads work from now on, with the caller.
  void use_threads(unsigned threads) { threads_ = threads; }

  /// Calls `work`, which must not throw, on slices of `count` elements, and returns when all are
  /// done. The caller works too, and never waits for a helper that has not started.
  void share(std::size_t count, std::size_t element_bytes, const std::function<void(Range)>& work);
  void copy(std::byte* to, const std::byte* from, std::size_t bytes);

 private:
  std::deque<TaskThread> helpers_;
  unsigned threads_ = 1;
};

}  // namespace coexec::detail
