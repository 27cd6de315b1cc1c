#include "runtime/schedule/auto_policy.hpp"

#include <cmath>
#include <limits>
#include <numeric>

namespace coexec::detail {
namespace {

/// Long enough to hide the queue's mutex, short enough to leave the stretch open to thieves.
constexpr double worker_bite_seconds = 200e-6;
/// A device starts this much of its stretch at a time, so that the rest can still be stolen,
constexpr double device_bite = 0.65;
/// unless the rest is worth less than this many launches,
constexpr double launches_to_repay_a_split = 8;
/// or this part of the pass.
constexpr double negligible_tail = 0.03;
/// A launch is at most this many times the largest so far: the model is not trusted further.
constexpr std::size_t launch_growth = 4;
constexpr unsigned passes_between_probes = 8;

}  // namespace

AutoPolicy::Side& AutoPolicy::side_at(std::size_t side) {
  while (sides_.size() <= side) sides_.push_back({SideModel(!sides_.empty())});
  return sides_[side];
}

/// The shortest time in which the team's capacities add up to the pass.
double AutoPolicy::balanced_seconds(const Team& team) const {
  double high = std::numeric_limits<double>::infinity();
  for (std::size_t side = 0; side < team.size(); ++side) {
    const SideModel& model = sides_[side].model;
    if (!team[side] || !model.known()) continue;
    const double work = std::max(model.seconds(chunks_) / model.servers(), model.cost());
    high = std::min(high, 1.001 * (model.overhead() + model.fixed() + work));
  }
  if (std::isinf(high)) return high;
  double low = 0;
  while (high - low > 1e-4 * high) {
    const double middle = (low + high) / 2;
    double capacity = 0;
    for (std::size_t side = 0; side < team.size(); ++side) {
      if (team[side]) capacity += sides_[side].model.capacity(chunks_, middle);
    }
    (capacity >= static_cast<double>(chunks_.size()) ? high : low) = middle;
  }
  return high;
}

Plan AutoPolicy::plan(Range chunks, std::span<const Offer> sides, unsigned workers) {
  side_at(sides.size() - 1);
  chunks_ = chunks;
  Team both(sides.size());
  bool all_known = true;
  unsigned displaced = 0;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    both[side] = sides[side].ready;
    all_known = all_known && (!both[side] || sides_[side].model.known());
    displaced += both[side] && sides[side].takes_core ? 1 : 0;
  }
  Team cpu(sides.size());
  cpu[cpu_side] = true;
  Team devices = both;
  devices[cpu_side] = false;

  const auto predict = [&](const Team& team, unsigned servers) {
    sides_[cpu_side].model.begin_pass(servers, 0);
    return balanced_seconds(team);
  };
  const unsigned sharing_workers = workers > displaced ? workers - displaced : 1;
  on_trial_ = all_known && both != cpu;
  const Lineup lineup = on_trial_ ? trials_.choose({predict(both, sharing_workers),
                                                    predict(cpu, workers), predict(devices, 1)},
                                                   static_cast<double>(chunks.size()))
                                  : Lineup::both;
  const Team& team = lineup == Lineup::both ? both : lineup == Lineup::cpu ? cpu : devices;

  Plan plan{std::vector<std::size_t>(sides.size()), Team(sides.size()),
            lineup == Lineup::cpu ? workers : sharing_workers};
  expected_seconds_ = predict(team, plan.workers);
  share_out(team, plan);
  probe_idle(team, plan);

  // A device that is still opening, or has never been timed, joins when it can and steals.
  bool shared = false;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    const bool untried = !sides[side].ready || (team[side] && !sides_[side].model.known());
    plan.invited[side] = plan.shares[side] > 0 || untried;
    sides_[side].invited = plan.invited[side] && sides[side].ready;
    sides_[side].whole_bite = false;
    shared = shared || (side != cpu_side && sides_[side].invited);
  }
  if (!shared) plan.workers = workers;
  for (std::size_t side = 0; side < sides_.size(); ++side) {
    sides_[side].model.begin_pass(side == cpu_side ? plan.workers : 1, expected_seconds_);
  }
  return plan;
}

void AutoPolicy::share_out(const Team& team, Plan& plan) {
  if (!sides_[cpu_side].model.known() || std::isinf(expected_seconds_)) {
    plan.shares[cpu_side] = chunks_.size();
    return;
  }
  std::vector<double> capacity(team.size());
  for (std::size_t side = 0; side < team.size(); ++side) {
    if (team[side]) capacity[side] = sides_[side].model.capacity(chunks_, expected_seconds_);
  }
  // The CPU's capacity jumps by a chunk for every worker, so the sum can overshoot.
  const double scale = std::min(
      1.0, static_cast<double>(chunks_.size()) / std::reduce(capacity.begin(), capacity.end()));
  for (std::size_t side = 0; side < team.size(); ++side) {
    plan.shares[side] = static_cast<std::size_t>(capacity[side] * scale);
  }
  const auto strongest = std::ranges::max_element(capacity) - capacity.begin();
  plan.shares[strongest] += chunks_.size() - std::reduce(plan.shares.begin(), plan.shares.end());
}

/// Gives an idle side a little now and then, in case it has become faster or was timed badly.
void AutoPolicy::probe_idle(const Team& team, Plan& plan) {
  for (std::size_t side = 0; side < team.size(); ++side) {
    Side& idle = sides_[side];
    idle.idle_passes = plan.shares[side] > 0 || !team[side] ? 0 : idle.idle_passes + 1;
    std::size_t& largest = *std::ranges::max_element(plan.shares);
    if (idle.idle_passes < passes_between_probes || largest < 2) continue;
    const double seconds = idle.model.overhead() + idle.model.fixed() + idle.model.cost();
    if (!trials_.afford(seconds - expected_seconds_)) continue;
    --largest;
    plan.shares[side] = 1;
    idle.idle_passes = 0;
  }
}

std::size_t AutoPolicy::bite(std::size_t side, Stretches left, double now) {
  Side& self = side_at(side);
  SideModel& model = self.model;
  const Range own = left[side];
  std::size_t chunks = own.size();
  if (side == cpu_side) {
    const double timely = model.known() ? worker_bite_seconds / model.cost() : 1;
    chunks = static_cast<std::size_t>(
        std::max(1.0, std::min(timely, static_cast<double>(chunks) / (4 * model.servers()))));
    return chunks;
  }

  const bool has_company = std::ranges::count(sides_, true, &Side::invited) > 1;
  const double tail = (1 - device_bite) * model.seconds(own);
  const double pass = std::isinf(expected_seconds_) ? now : expected_seconds_;
  if (has_company && !self.whole_bite &&
      tail > std::max(launches_to_repay_a_split * model.fixed(), negligible_tail * pass)) {
    chunks = static_cast<std::size_t>(std::ceil(device_bite * static_cast<double>(chunks)));
  }
  self.whole_bite = false;
  chunks = std::min(chunks, std::max<std::size_t>(1, launch_growth * model.largest_launch()));
  model.started({own.begin, own.begin + chunks}, now);
  return chunks;
}

/// The most chunks from the open end of `left` that the thief would finish before their owner.
std::size_t AutoPolicy::worth_stealing(const SideModel& thief, std::size_t victim, Range left,
                                       double now) const {
  const SideModel& owner = sides_[victim].model;
  const auto pays = [&](std::size_t chunks) {
    // The last chunk taken is the one in doubt: the owner's time includes it.
    const bool front = victim == cpu_side;
    const Range taken = front ? Range{left.begin, left.begin + chunks}
                              : Range{left.end - chunks, left.end};
    const Range kept = front ? Range{taken.end - 1, left.end} : Range{left.begin, taken.begin + 1};
    // Calling caches back from a device costs about as much as a launch there.
    const double moving = front ? 0 : owner.fixed();
    const double work = std::max(thief.seconds(taken) / thief.servers(), thief.cost());
    return now + moving + thief.fixed() + work < owner.finish(kept, now);
  };
  std::size_t low = 0;
  for (std::size_t high = left.size(); low < high;) {
    const std::size_t middle = (low + high + 1) / 2;
    if (pays(middle)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

Steal AutoPolicy::steal(std::size_t side, Stretches left, double now) {
  side_at(left.size() - 1);
  Side& thief = sides_[side];
  thief.invited = true;
  Steal best;
  for (std::size_t victim = 0; victim < left.size(); ++victim) {
    if (left[victim].empty()) continue;
    const bool timed = thief.model.known() && sides_[victim].model.known();
    // Nothing is known until something is tried, but never with a side's last chunks.
    const std::size_t chunks = timed ? worth_stealing(thief.model, victim, left[victim], now)
                               : left[victim].size() > sides_[victim].model.servers() ? 1
                                                                                      : 0;
    if (chunks > best.chunks) best = {victim, chunks};
  }
  if (side != cpu_side && best.chunks > launch_growth * thief.model.largest_launch()) {
    best.chunks = std::max<std::size_t>(1, launch_growth * thief.model.largest_launch());
    thief.whole_bite = true;
  }
  return best;
}

void AutoPolicy::ran(std::size_t side, Range chunks, double started, double now) {
  side_at(side).model.ran(chunks, now - started);
}

void AutoPolicy::retired(std::size_t side, double now) { side_at(side).model.retired(now); }

void AutoPolicy::learn(double now) {
  for (Side& side : sides_) side.model.learn();
  if (on_trial_) trials_.learn(now, static_cast<double>(chunks_.size()));
}

}  // namespace coexec::detail
