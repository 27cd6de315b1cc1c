#include "runtime/cpu/executor.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <system_error>
#include <thread>
#include <vector>

#include "runtime/base/process.hpp"

namespace coexec::detail {
namespace {

/// Runs in the caller's arena.
class TbbExecutor final : public Executor {
 public:
  unsigned concurrency() const override {
    return std::min(usable_cores(), static_cast<unsigned>(tbb::this_task_arena::max_concurrency()));
  }

  void run(unsigned workers, const std::function<void(unsigned)>& work) const override {
    if (workers <= 1) return work(0);
    // Isolated, so that a waiting thread picks up no task of the caller's, and in a context of its
    // own, so that cancelling the caller's tasks does not skip workers.
    tbb::this_task_arena::isolate([&] {
      tbb::task_group_context context(tbb::task_group_context::isolated);
      tbb::parallel_for(0U, workers, work, tbb::simple_partitioner(), context);
    });
  }

  std::function<void()> in_this_arena(std::function<void()> task) const override {
    return [arena = std::make_shared<tbb::task_arena>(tbb::task_arena::attach()),
            task = std::move(task)] { arena->execute(task); };
  }
};

class ThreadExecutor final : public Executor {
 public:
  unsigned concurrency() const override { return usable_cores(); }

  void run(unsigned workers, const std::function<void(unsigned)>& work) const override {
    std::vector<std::jthread> threads;
    for (unsigned worker = 1; worker < workers; ++worker) {
      try {
        threads.emplace_back(work, worker);
      } catch (const std::system_error&) {
        work(worker);
      }
    }
    work(0);
  }
};

}  // namespace

const Executor& executor(ExecutorKind kind) {
  static const TbbExecutor tbb;
  static const ThreadExecutor threads;
  if (in_forked_child() || kind == ExecutorKind::threads) return threads;
  return tbb;
}

}  // namespace coexec::detail
