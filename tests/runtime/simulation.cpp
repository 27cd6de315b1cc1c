#include "tests/runtime/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <random>

#include "runtime/base/intervals.hpp"
#include "runtime/schedule/chunk_queue.hpp"

namespace coexec::test {
namespace {

using detail::cpu_side;

class Simulator {
 public:
  Simulator(const Machine& machine, detail::Policy& policy)
      : machine_(machine), policy_(policy), resident_(machine.devices.size() + 1), work_before_(1) {
    const auto all = static_cast<double>(machine.chunks);
    for (std::size_t chunk = 0; chunk < machine.chunks; ++chunk) {
      work_before_.push_back(work_before_.back() +
                             machine.cost((static_cast<double>(chunk) + 0.5) / all) / all);
    }
  }

  SimulatedPass run(std::size_t pass) {
    std::vector<detail::Offer> offers(1);
    for (const SimulatedDevice& device : machine_.devices) {
      offers.push_back({device.ready_at <= clock_, device.spins});
    }
    const detail::Plan plan = policy_.plan({0, machine_.chunks}, offers, machine_.workers);
    set_paces(plan, pass);

    std::priority_queue<Server> servers;
    for (std::size_t side = 0; side < offers.size(); ++side) {
      const unsigned count = !plan.invited[side] ? 0 : side == cpu_side ? plan.workers : 1;
      const double start = side == cpu_side ? 0 : std::max(0.0, device(side).ready_at - clock_);
      for (unsigned i = 0; i < count; ++i) servers.push({start, side});
    }
    detail::ChunkQueue queue(policy_, {0, machine_.chunks}, plan);
    std::vector<int> runs(machine_.chunks);
    SimulatedPass result{0, percent(machine_.chunks - plan.shares[cpu_side])};
    for (; !servers.empty(); servers.pop()) {
      auto [now, side, claim] = servers.top();
      // Nobody waits for a device that has not started.
      if (!claim && queue.unclaimed() == 0) continue;
      if (claim) result.seconds = now;
      claim = queue.next(side, claim, now);
      if (!claim) {
        queue.retire(side, now);
        continue;
      }
      for (std::size_t chunk = claim->chunks.begin; chunk < claim->chunks.end; ++chunk)
        ++runs[chunk];
      if (side != cpu_side) result.device_share += percent(claim->chunks.size());
      servers.push({now + seconds(side, claim->chunks), side, claim});
    }
    if (std::ranges::any_of(runs, [](int count) { return count != 1; })) {
      throw Error("a chunk did not run exactly once");
    }
    policy_.learn(result.seconds);
    clock_ += result.seconds;
    return result;
  }

 private:
  struct Server {
    double free_at;
    std::size_t side;
    std::optional<detail::Claim> claim;

    bool operator<(const Server& other) const { return free_at > other.free_at; }
  };

  const SimulatedDevice& device(std::size_t side) const { return machine_.devices[side - 1]; }
  double percent(std::size_t chunks) const {
    return 100.0 * static_cast<double>(chunks) / static_cast<double>(machine_.chunks);
  }
  double jitter(std::mt19937& random) const {
    return 1 + machine_.noise * (static_cast<double>(random()) * 0x1p-31 - 1);
  }

  void set_paces(const detail::Plan& plan, std::size_t pass) {
    const bool shared = plan.shares[cpu_side] > 0 && plan.shares[cpu_side] < machine_.chunks;
    double threads = plan.invited[cpu_side] ? plan.workers : 0;
    for (std::size_t side = 1; side < plan.shares.size(); ++side) {
      threads += plan.shares[side] > 0 && device(side).spins ? 1 : 0;
    }
    // A thread too many stalls a whole time slice, not just its share of one.
    const double crowding = threads > machine_.workers ? 1.5 * threads / machine_.workers : 1;
    pace_.clear();
    for (std::size_t side = 0; side < plan.shares.size(); ++side) {
      pace_.push_back((side == cpu_side ? machine_.workers * crowding : 1 / device(side).speed) *
                      (shared ? machine_.contention : 1) * machine_.slowdown(side, pass) *
                      jitter(by_pass_));
    }
  }

  double seconds(std::size_t side, Range chunks) {
    const double work =
        (work_before_[chunks.end] - work_before_[chunks.begin]) * pace_[side] * jitter(by_launch_);
    if (side == cpu_side) return work;
    const double fresh = percent(chunks.size() - resident_[side].count(chunks)) / 100;
    resident_[side].add(chunks);
    return device(side).launch + fresh * device(side).upload + work;
  }

  const Machine& machine_;
  detail::Policy& policy_;
  std::vector<detail::Intervals> resident_;
  std::vector<double> work_before_;
  std::vector<double> pace_;
  double clock_ = 0;
  std::mt19937 by_pass_{1};
  std::mt19937 by_launch_{2};
};

/// The strongest rival: a fixed share, divided among the devices as only an oracle could.
class OraclePolicy final : public detail::Policy {
 public:
  OraclePolicy(const Machine& machine, double percent) : machine_(machine), percent_(percent) {}

  detail::Plan plan(Range chunks, std::span<const detail::Offer> /*sides*/,
                    unsigned workers) override {
    double speeds = 0;
    for (const SimulatedDevice& device : machine_.devices) speeds += device.speed;
    detail::Plan plan{{chunks.size()}, {true}, workers};
    double share = static_cast<double>(chunks.size()) * percent_ / 100;
    for (const SimulatedDevice& device : machine_.devices) {
      const auto own = static_cast<std::size_t>(std::lround(share * device.speed / speeds));
      share = std::max(0.0, share - static_cast<double>(own));
      speeds -= device.speed;
      plan.shares.push_back(own);
      plan.invited.push_back(own > 0);
      plan.shares[cpu_side] -= own;
      if (device.spins && own > 0 && plan.workers > 1) --plan.workers;
    }
    return plan;
  }
  std::size_t claim_size(std::size_t side, detail::Ranges left, double /*now*/) override {
    return side == cpu_side ? 1 + left[side].size() / (std::size_t{4} * machine_.workers)
                            : left[side].size();
  }
  detail::Steal steal(std::size_t /*side*/, detail::Ranges /*left*/, double /*now*/) override {
    return {};
  }

 private:
  const Machine& machine_;
  double percent_;
};

double total(const std::vector<SimulatedPass>& passes) {
  return std::transform_reduce(passes.begin(), passes.end(), 0.0, std::plus(),
                               std::mem_fn(&SimulatedPass::seconds));
}

}  // namespace

std::vector<SimulatedPass> simulate(const Machine& machine, detail::Policy& policy,
                                    std::size_t passes) {
  Simulator simulator(machine, policy);
  std::vector<SimulatedPass> results;
  for (std::size_t pass = 0; pass < passes; ++pass) results.push_back(simulator.run(pass));
  return results;
}

double total_seconds(const Machine& machine, Split split, std::size_t passes) {
  return total(simulate(machine, *detail::make_policy(split), passes));
}

double best_fixed_seconds(const Machine& machine, std::size_t passes) {
  const auto seconds = [&](int percent) {
    OraclePolicy policy(machine, percent);
    return std::pair(total(simulate(machine, policy, passes)), percent);
  };
  // Tens, and then ones around the best ten.
  auto best = seconds(0);
  for (int percent = 10; percent <= 100; percent += 10) best = std::min(best, seconds(percent));
  const int centre = best.second;
  for (int percent = std::max(1, centre - 9); percent < std::min(100, centre + 10); ++percent) {
    best = std::min(best, seconds(percent));
  }
  return best.first;
}

}  // namespace coexec::test
