// A loop, and the thread that calls run(): it plans the pass, works as a CPU worker, watches the
// devices, and recovers when one is lost.
#pragma once

#include <coexec/runtime.hpp>

#include "runtime/loop/binding.hpp"
#include "runtime/loop/pass.hpp"
#include "runtime/loop/runtime_state.hpp"

namespace coexec::detail {

struct LoopState {
 public:
  LoopState(std::shared_ptr<RuntimeState> runtime, std::size_t items, CpuBody cpu,
            DeviceBody device, LoopOptions options);

  std::size_t items() const { return items_; }
  PassStats run(Range items);
  void expect(std::size_t passes) { expected_passes_ = passes; }

 private:
  Arrays with_role(Role role) const;
  bool waits_for_devices() const;
  void bind_new_devices(const std::shared_ptr<Pass>& running);
  void await_devices();
  void consider_opening(double seconds_left);
  void invite(const std::shared_ptr<Pass>& pass, std::size_t side);

  /// False if a cache was lost, and the pass must start over.
  bool attempt(Range items, PassStats& stats);
  void work(const std::shared_ptr<Pass>& pass, unsigned worker);
  void look_for_help(const std::shared_ptr<Pass>& pass, double now);
  /// Returns the sides that were lost.
  std::vector<std::size_t> watch(Pass& pass, const std::vector<bool>& alive);
  void describe(Pass& pass, const Plan& plan, std::span<const std::size_t> lost,
                PassStats& stats) const;
  void drop_caches() const;

  std::shared_ptr<RuntimeState> runtime_;
  std::size_t items_;
  CpuBody cpu_;
  std::shared_ptr<const DeviceBody> body_;
  LoopOptions options_;
  std::size_t chunk_;
  Arrays caches_;
  Arrays partials_;
  bool repeatable_;  ///< Whether running an item twice does no harm.
  bool has_device_body_;
  std::unique_ptr<Policy> policy_;
  std::vector<std::shared_ptr<Binding>> bindings_;  ///< Side 1 first.
  std::shared_ptr<Bell> prepared_ = std::make_shared<Bell>();
  std::size_t expected_passes_ = 0;
  std::atomic_flag running_;
};

}  // namespace coexec::detail
