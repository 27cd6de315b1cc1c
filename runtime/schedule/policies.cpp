#include "runtime/schedule/policies.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/schedule/auto_policy.hpp"

namespace coexec::detail {
namespace {

/// Each side runs its planned share, and a device runs that in one claim.
class KeptPlan : public Policy {
 public:
  std::size_t claim_size(std::size_t side, Ranges left, double /*now*/) override {
    return side == cpu_side ? 1 : left[side].size();
  }

  Steal steal(std::size_t /*side*/, Ranges /*left*/, double /*now*/) override { return {}; }
};

/// Gives the devices exactly their share, in equal parts.
class FixedPolicy final : public KeptPlan {
 public:
  explicit FixedPolicy(double percent) : percent_(percent) {}

  Plan plan(const Outlook& outlook) override {
    const auto& [chunks, sides, workers, passes] = outlook;
    Plan plan{std::vector<std::size_t>(sides.size()), std::vector<bool>(sides.size()), workers};
    auto devices =
        static_cast<std::size_t>(std::ranges::count(sides.subspan(1), true, &Offer::ready));
    auto share = static_cast<std::size_t>(std::llround(chunks.size() * percent_ / 100));
    plan.shares[cpu_side] = chunks.size();
    for (std::size_t side = 1; side < sides.size(); ++side) {
      if (!sides[side].ready) continue;
      plan.shares[side] = share / devices--;
      share -= plan.shares[side];
      plan.shares[cpu_side] -= plan.shares[side];
    }
    for (std::size_t side = 0; side < sides.size(); ++side) {
      plan.invited[side] = plan.shares[side] > 0;
    }
    return plan;
  }

  std::size_t favourite(const Outlook& outlook, double /*seconds*/) const override {
    const std::span devices = outlook.sides.subspan(1);
    if (percent_ < 100 || std::ranges::count(devices, true, &Offer::ready) != 1) return cpu_side;
    return 1 + (std::ranges::find(devices, true, &Offer::ready) - devices.begin());
  }

 private:
  double percent_;
};

/// Gives everything to one device, or else to the CPU.
class PinnedPolicy final : public KeptPlan {
 public:
  explicit PinnedPolicy(std::size_t side) : side_(side) {}

  Plan plan(const Outlook& outlook) override {
    const std::size_t sides = outlook.sides.size();
    const std::size_t side = outlook.sides[side_].ready ? side_ : cpu_side;
    Plan plan{std::vector<std::size_t>(sides), std::vector<bool>(sides), outlook.workers};
    plan.shares[side] = outlook.chunks.size();
    plan.invited[side] = true;
    return plan;
  }

 private:
  std::size_t side_;
};

/// First come, first served, one chunk at a time.
class QueuePolicy final : public Policy {
 public:
  Plan plan(const Outlook& outlook) override {
    const auto& [chunks, sides, workers, passes] = outlook;
    Plan plan{std::vector<std::size_t>(sides.size()), {}, workers};
    plan.shares[cpu_side] = chunks.size();
    for (const Offer& side : sides) plan.invited.push_back(side.ready);
    return plan;
  }

  std::size_t claim_size(std::size_t /*side*/, Ranges /*left*/, double /*now*/) override {
    return 1;
  }

  Steal steal(std::size_t /*side*/, Ranges left, double /*now*/) override {
    return {cpu_side, std::min<std::size_t>(1, left[cpu_side].size())};
  }
};

}  // namespace

std::unique_ptr<Policy> make_pinned_policy(std::size_t side) {
  return std::make_unique<PinnedPolicy>(side);
}

std::unique_ptr<Policy> make_policy(Split split) {
  switch (split.policy) {
    case Split::Policy::fixed:
      return std::make_unique<FixedPolicy>(split.percent);
    case Split::Policy::queue:
      return std::make_unique<QueuePolicy>();
    case Split::Policy::automatic:
      break;
  }
  return std::make_unique<AutoPolicy>();
}

}  // namespace coexec::detail
