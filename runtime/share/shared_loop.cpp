#include "runtime/share/shared_loop.hpp"

#include <utility>

#include "runtime/loop/enqueued_passes.hpp"
#include "runtime/share/plain_check.hpp"

namespace coexec::detail {
namespace {

void refuse_forked() {
  if (in_forked_child()) throw Error("a forked child cannot use its parent's OpenCL kernels");
}

/// It may outlive its loop.
class DeferredPass {
 public:
  DeferredPass(std::shared_ptr<SharedKernel> shared, const Call& call,
               std::shared_ptr<_cl_kernel> whole, std::size_t passes)
      : shared_(std::move(shared)),
        call_(call.snapshot()),
        use_(call.mirrors()),
        whole_(std::move(whole)),
        passes_(passes) {
    ++shared_->sides().backlog;
  }
  DeferredPass(const DeferredPass&) = delete;
  DeferredPass& operator=(const DeferredPass&) = delete;
  ~DeferredPass() {
    --shared_->sides().backlog;
    shared_->sides().backlog_fell.notify();
  }

  PassStats run() const {
    Sides& sides = shared_->sides();
    try {
      return shared_->run(call_, {0, call_.grid().items()}, whole_.get(), sides.queue.get(),
                          std::max(passes_, sides.backlog.load()));
    } catch (const Error& error) {
      // Nobody may be left to wait for it.
      sides.runtime.log->warn("an enqueued pass of {} has failed: {}", shared_->name(),
                              error.what());
      sides.runtime.deliver_log();
      throw;
    }
  }

 private:
  std::shared_ptr<SharedKernel> shared_;
  Call call_;
  Mirrors::Use use_;
  std::shared_ptr<_cl_kernel> whole_;
  std::size_t passes_;
};

class SharedLoop final : public LoopBase {
 public:
  SharedLoop(std::shared_ptr<RuntimeState> runtime, std::shared_ptr<SharedKernel> shared,
             cl_kernel kernel, Call call)
      : runtime_(std::move(runtime)),
        shared_(std::move(shared)),
        sides_(shared_->sides()),
        call_(std::move(call)),
        enqueued_(sides_.in_order ? &sides_.runner : nullptr) {
    check(clRetainKernel(kernel), "retaining a kernel");
    kernel_.reset(kernel);
  }
  SharedLoop(const SharedLoop&) = delete;
  SharedLoop& operator=(const SharedLoop&) = delete;
  // The end of a mirror's use needs the runtime, of which this may be the last holder.
  ~SharedLoop() override {
    if (deferred_mirrors_) enqueued_.finish();
  }

  std::size_t items() const override { return call_.grid().items(); }
  void expect(std::size_t passes) override { expected_passes_ = passes; }
  void set_argument(std::size_t index, const KernelArgument& argument) override {
    call_.set(index, argument);
  }

  PassStats run(Range part) override {
    return named([&] {
      enqueued_.refuse_if_pending(shared_->name());
      const std::size_t grain = call_.grid().grain();
      check_part(shared_->name(), part, items(), grain);
      if (part.end % grain != 0 && part.end != items())
        throw Error("a pass must end with a whole work-group");
      if (part.empty() && items() > 0) return PassStats{.loop = shared_->name()};
      if (part.size() == items() && sides_.in_order && goes_straight()) {
        const double start = runtime_->now();
        const Event launched = launch({});
        // While the kernel runs.
        PassStats stats = shared_->whole_stats(call_.grid(), start);
        drain(sides_.callers_queue);
        confirm(launched);
        stats.seconds = stats.sides[1].busy_seconds = runtime_->now() - start;
        return stats;
      }
      drain(sides_.callers_queue);
      const Mirrors::Use use(call_.mirrors());
      return shared_->run(call_, part, kernel_.get(), sides_.callers_queue, count_pass());
    });
  }

  cl_event enqueue(std::span<const cl_event> after) override {
    return named([&] {
      std::vector<cl_event> with_last;
      if (!sides_.in_order && last_) {
        with_last.assign(after.begin(), after.end());
        with_last.push_back(last_.get());
        after = with_last;
      }
      if (shared_->needs_callers_kernel() && call_.holds_mirrors())
        throw Unfit("has pointers in its arguments, and cannot be enqueued with a held mirror");
      shared_->await_short_backlog(call_.grid());
      const bool straight = shared_->needs_callers_kernel() || goes_straight();
      last_straight_ = straight ? std::optional(runtime_->now()) : std::nullopt;
      last_ = straight ? launch(after) : defer(after);
      return share(last_).release();
    });
  }

  PassStats wait() override {
    return named([&] {
      const Event last = std::move(last_);
      PassStats stats = enqueued_.wait();
      if (last && last_straight_) {
        wait_for(last);
        straight_stats_ = shared_->whole_stats(call_.grid(), *last_straight_);
      }
      return last_straight_ ? straight_stats_ : stats;
    });
  }

  std::vector<Mismatch> check_bodies(double tolerance, std::size_t /*samples*/) override {
    wait();
    return named([&] {
      drain(sides_.callers_queue);
      std::vector<Mismatch> found = compare_with_plain(*shared_, call_, kernel_.get(), tolerance);
      runtime_->deliver_log();
      return found;
    });
  }

 private:
  /// A driver's errors do not say whose they are.
  template <class Action>
  std::invoke_result_t<Action> named(Action action) const {
    refuse_forked();
    const auto rename = [this](const Error& error) {
      runtime_->deliver_log();
      return Error("the kernel " + shared_->name() + " " + error.what());
    };
    try {
      return action();
    } catch (const Unfit& error) {
      throw rename(error);
    } catch (const DriverError& error) {
      throw rename(error);
    }
  }

  /// Whether the next pass is nothing but a plain launch on the caller's queue.
  bool goes_straight() {
    const Options& options = runtime_->options;
    const bool observed = options.on_pass || options.trace || options.verbosity > 1;
    return !observed && !runtime_->cancelled && !call_.holds_mirrors() &&
           shared_->excuses(call_.grid());
  }

  std::size_t count_pass() {
    return std::exchange(expected_passes_, expected_passes_ - (expected_passes_ > 0 ? 1 : 0));
  }

  Event launch(std::span<const cl_event> after) {
    count_pass();
    call_.give_to(kernel_.get());
    return call_.grid().launch_whole(sides_.callers_queue, kernel_.get(), after);
  }

  /// The caller may set its own kernel's arguments meanwhile, so the pass uses another.
  Event defer(std::span<const cl_event> after) {
    // A wrong argument is best reported now.
    call_.give_to(kernel_.get());
    if (!clone_) clone_ = shared_->clone();
    deferred_mirrors_ |= std::ranges::any_of(call_.arguments(), is_role);
    const auto pass = std::make_shared<DeferredPass>(shared_, call_, clone_, count_pass());
    return enqueued_.post(
        *runtime_, after, [pass] { return pass->run(); }, true);
  }

  std::shared_ptr<RuntimeState> runtime_;
  std::shared_ptr<SharedKernel> shared_;
  Sides& sides_;
  Kernel kernel_;
  std::shared_ptr<_cl_kernel> clone_;
  Call call_;
  std::size_t expected_passes_ = 0;
  Event last_;                           ///< Of the passes that were enqueued.
  std::optional<double> last_straight_;  ///< When that was, if it went straight to the queue.
  PassStats straight_stats_;
  bool deferred_mirrors_ = false;
  EnqueuedPasses enqueued_;  ///< Last, so that they end first.
};

/// In a forked child, releasing anything of OpenCL's may hang.
template <class T>
std::shared_ptr<T> owned_by_this_process(T* made) {
  return {made, [](T* ended) {
            if (!in_forked_child()) delete ended;
          }};
}

}  // namespace

std::shared_ptr<LoopBase> share_kernel(const std::shared_ptr<RuntimeState>& runtime,
                                       cl_kernel kernel, NdRange global, NdRange local,
                                       std::vector<KernelArgument> arguments) {
  refuse_forked();
  if (kernel == nullptr) throw Error("the kernel is null");
  std::unique_lock lock(runtime->sharing);
  if (!runtime->shared_kernels)
    runtime->shared_kernels = owned_by_this_process(new SharedKernels(*runtime));
  const auto [shared, fresh] = runtime->shared_kernels->find(kernel);
  lock.unlock();
  if (fresh) runtime->deliver_log();
  const Grid grid = shared->grid_for(global, local, arguments);
  Call call(*runtime, grid, std::move(arguments));
  return owned_by_this_process(new SharedLoop(runtime, shared, kernel, std::move(call)));
}

}  // namespace coexec::detail

coexec::Loop coexec::Runtime::share(_cl_kernel* kernel, NdRange global, NdRange local,
                                    std::vector<KernelArgument> arguments) const {
  return Loop(detail::share_kernel(state_, kernel, global, local, std::move(arguments)));
}
