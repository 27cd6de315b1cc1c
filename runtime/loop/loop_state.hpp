// A loop, and the thread that calls run(): it plans the pass, works as a CPU worker, watches the
// devices, and recovers when one is lost.
#pragma once

#include <coexec/runtime.hpp>

#include "runtime/loop/binding.hpp"
#include "runtime/loop/enqueued_passes.hpp"
#include "runtime/loop/loop_base.hpp"
#include "runtime/loop/mirrors.hpp"
#include "runtime/loop/offer.hpp"
#include "runtime/loop/pass.hpp"
#include "runtime/loop/runtime_state.hpp"

namespace coexec::detail {

class LoopState final : public LoopBase {
 public:
  LoopState(std::shared_ptr<RuntimeState> runtime, std::size_t items, CpuBody cpu,
            DeviceBody device, LoopOptions options);

  LoopState(const LoopState&) = delete;
  LoopState& operator=(const LoopState&) = delete;
  ~LoopState() override;

  std::size_t items() const override { return items_; }
  PassStats run(Range items) override;
  void expect(std::size_t passes) override { expected_passes_ = passes; }

  /// For a CPU body: makes a partial one of the loop's from this pass on, before its first use.
  void adopt(const std::shared_ptr<ArrayState>& partial);

  cl_event enqueue(std::span<const cl_event> after) override;
  PassStats wait() override { return enqueued_.wait(); }
  // In pin.cpp.
  bool pin(double seconds) override;
  void unpin() override { pinned_ = cpu_side; }
  bool visit(const std::function<void(const Launch&)>& task) override;
  // In check.cpp.
  std::vector<Mismatch> check_bodies(double tolerance, std::size_t samples) override;

 private:
  void await_callers_queue() const;
  PassStats run_now(Range items);
  /// Runs one chunk on one side, returns what each written argument got, and puts it back. Adds
  /// the CPU's writes outside its slices to `strays`.
  std::vector<std::string> trial(std::size_t side, Range items, std::vector<Mismatch>& strays);
  Arrays with_role(Role role) const;
  bool waits_for_devices() const;
  void bind_new_devices(const std::shared_ptr<Pass>& running);
  /// Those that are to be waited for: all, or briefly one that has shown its worth on this data.
  void await_devices(bool all);
  /// Before a pass: takes on new devices, and waits for those that should be.
  void start_up();
  double earlier_speed(const Binding& binding) const;
  void consider_opening(double seconds_left, double seconds_seen);
  void invite(const std::shared_ptr<Pass>& pass, std::size_t side, bool late);

  /// False if a cache was lost, and the pass must start over.
  bool attempt(Range items, PassStats& stats);
  PassSetup set_up(Range items, bool cold, LastingArrays& lasting) const;
  /// Refers to `offers`, which it fills.
  Outlook outlook(const PassSetup& setup, std::vector<Offer>& offers) const;
  /// Returns the sides that were lost.
  std::vector<std::size_t> watch(const std::shared_ptr<Pass>& pass, const std::vector<bool>& alive);
  void learn(double seconds);
  void describe(Pass& pass, const Plan& plan, std::span<const std::size_t> lost,
                PassStats& stats) const;
  void log_split(const PassStats& stats);
  void warn_of_unfit() const;
  bool warm(Range items) const;
  void drop_caches() const;

  // In workers.cpp.
  void begin_on_cpu();
  void run_workers(const std::shared_ptr<Pass>& pass, unsigned workers);
  void work(const std::shared_ptr<Pass>& pass, unsigned worker);
  void look_for_help(const std::shared_ptr<Pass>& pass, double now);

  std::shared_ptr<RuntimeState> runtime_;
  std::size_t items_;
  CpuBody cpu_;
  std::shared_ptr<const DeviceBody> body_;
  LoopOptions options_;
  std::size_t chunk_;
  Arrays caches_;
  Arrays partials_;
  std::mutex adopting_;
  Mirrors mirrors_;
  LastingArrays lasting_;
  bool repeatable_;  ///< Whether running an item twice does no harm.
  bool has_device_body_;
  std::unique_ptr<Policy> policy_;
  std::size_t pinned_ = cpu_side;  ///< A device that has every pass, if not the CPU.
  std::unique_ptr<Policy> pinned_policy_;
  std::vector<std::shared_ptr<Binding>> bindings_;  ///< Side 1 first.
  std::shared_ptr<EventCount> prepared_ = std::make_shared<EventCount>();
  std::size_t expected_passes_ = 0;
  std::size_t passes_run_ = 0;
  bool started_up_ = false;
  double startup_seconds_ = 0;  ///< Since the last pass.
  // Of this pass.
  bool begun_on_cpu_ = false;
  unsigned most_workers_ = 1;

  std::optional<double> logged_share_;
  std::atomic_flag running_;
  EnqueuedPasses enqueued_;
};

}  // namespace coexec::detail
