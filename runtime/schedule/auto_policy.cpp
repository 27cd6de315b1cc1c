#include "runtime/schedule/auto_policy.hpp"

#include <cmath>
#include <limits>

namespace coexec::detail {
namespace {

constexpr double unknown = std::numeric_limits<double>::infinity();
/// Long enough to hide the queue's mutex, short enough to leave the range open to thieves.
constexpr double worker_claim_seconds = 200e-6;
/// A device starts this much of its range at a time, so that the rest can still be stolen,
constexpr double familiar_claim = 0.65;
constexpr double unfamiliar_claim = 0.35;
/// unless the rest is worth less than this many launches,
constexpr double launches_to_repay_a_split = 8;
/// or this part of the pass.
constexpr double negligible_tail = 0.03;
constexpr unsigned passes_between_probes = 8;

/// The largest count up to `most` for which `holds`, which must be true up to some count and no
/// further.
template <class Holds>
std::size_t largest_count(std::size_t most, Holds holds) {
  std::size_t low = 0;
  while (low < most) {
    const std::size_t middle = (low + most + 1) / 2;
    if (holds(middle)) {
      low = middle;
    } else {
      most = middle - 1;
    }
  }
  return low;
}

Range front_of(Range range, std::size_t count) { return {range.begin, range.begin + count}; }
Range back_of(Range range, std::size_t count) { return {range.end - count, range.end}; }

}  // namespace

AutoPolicy::Side& AutoPolicy::side_at(std::size_t side) {
  while (sides_.size() <= side) {
    sides_.push_back({SideModel(!sides_.empty())});
    sides_.back().model.cover(most_chunks_);
  }
  return sides_[side];
}

/// Gives each device in turn what it can do in the time, and says whether the CPU can do the rest.
bool AutoPolicy::fits(const Team& team, double seconds, std::vector<std::size_t>& shares) const {
  Range rest = chunks_;
  for (std::size_t side = 1; side < team.size(); ++side) {
    const auto in_time = [&](std::size_t count) {
      return sides_[side].model.pass_seconds(front_of(rest, count)) <= seconds;
    };
    shares[side] = team[side] ? largest_count(rest.size(), in_time) : 0;
    rest.begin += shares[side];
  }
  shares[cpu_side] = rest.size();
  return rest.empty() || (team[cpu_side] && sides_[cpu_side].model.pass_seconds(rest) <= seconds);
}

/// Finds the shares with which the team finishes soonest, and returns when.
double AutoPolicy::balance(const Team& team, unsigned workers, std::vector<std::size_t>& shares) {
  double high = unknown;
  for (std::size_t side = 0; side < team.size(); ++side) {
    sides_[side].model.begin_pass(side == cpu_side ? workers : 1, 0);
    if (team[side]) high = std::min(high, sides_[side].model.pass_seconds(chunks_));
  }
  if (std::ranges::count(team, true) > 1) {
    // Residence can make less work take a side longer, so even that much may not be enough.
    while (!fits(team, high, shares)) high *= 2;
    for (double low = 0; high - low > 1e-3 * high;) {
      const double middle = (low + high) / 2;
      (fits(team, middle, shares) ? high : low) = middle;
    }
  }
  fits(team, high, shares);
  return high;
}

Plan AutoPolicy::plan(Range chunks, std::span<const Offer> sides, unsigned workers) {
  chunks_ = chunks;
  most_chunks_ = std::max(most_chunks_, chunks.end);
  side_at(sides.size() - 1);
  Team both(sides.size());
  Team timed(sides.size());
  unsigned displaced = 0;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    sides_[side].model.cover(most_chunks_);
    both[side] = sides[side].ready;
    timed[side] = both[side] && sides_[side].model.known();
    displaced += both[side] && sides[side].takes_core ? 1 : 0;
  }
  Team cpu(sides.size());
  cpu[cpu_side] = true;

  Plan plan{std::vector<std::size_t>(sides.size()), Team(sides.size()),
            workers > displaced ? workers - displaced : 1};
  on_trial_ = timed == both && both != cpu && !chunks.empty();
  expected_seconds_ = unknown;
  Team team = both;
  if (on_trial_) {
    Team devices = both;
    devices[cpu_side] = false;
    const Lineup lineup = trials_.choose(
        [&](Lineup trial) {
          return balance(trial == Lineup::both  ? both
                         : trial == Lineup::cpu ? cpu
                                                : devices,
                         trial == Lineup::cpu ? workers : plan.workers, plan.shares);
        },
        static_cast<double>(chunks.size()));
    if (lineup != Lineup::both) team = lineup == Lineup::cpu ? cpu : devices;
    expected_seconds_ = balance(team, plan.workers, plan.shares);
    probe(team, plan);
  } else if (timed[cpu_side] && timed != cpu && !chunks.empty()) {
    expected_seconds_ = balance(timed, plan.workers, plan.shares);
  } else {
    share_blindly(both, plan);
  }

  // A device that is still opening, or has never been timed, joins when it can and steals.
  bool shared = false;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    plan.invited[side] = plan.shares[side] > 0 || !timed[side];
    sides_[side].invited = plan.invited[side] && both[side];
    shared = shared || (side != cpu_side && sides_[side].invited);
  }
  if (!shared) plan.workers = workers;
  for (std::size_t side = 0; side < sides_.size(); ++side) {
    sides_[side].model.begin_pass(side == cpu_side ? plan.workers : 1, expected_seconds_);
  }
  return plan;
}

/// With no timings, several devices start from places of their own. Stealing from the CPU in turn
/// would leave their data interleaved.
void AutoPolicy::share_blindly(const Team& team, Plan& plan) const {
  const auto sides = static_cast<std::size_t>(std::ranges::count(team, true));
  plan.shares[cpu_side] = chunks_.size();
  for (std::size_t side = 1; side < team.size() && sides > 2; ++side) {
    plan.shares[side] = team[side] ? chunks_.size() / sides : 0;
    plan.shares[cpu_side] -= plan.shares[side];
  }
}

/// Now and then gives a side a chunk more than it seems to deserve, in case it has become faster or
/// was timed badly. A side that is idle, or kept from fresh chunks, would otherwise never show it.
void AutoPolicy::probe(const Team& team, Plan& plan) {
  std::size_t first = chunks_.begin;
  for (std::size_t turn = 1; turn <= team.size(); ++turn) {
    const std::size_t side = turn % team.size();
    Side& self = sides_[side];
    std::size_t& share = plan.shares[side];
    std::size_t& largest = *std::ranges::max_element(plan.shares);
    if (team[side] && ++self.passes_since_probe >= passes_between_probes && largest > share + 1) {
      const Range more =
          side == cpu_side ? back_of(chunks_, share + 1) : Range{first, first + share + 1};
      if (trials_.afford(self.model.pass_seconds(more) - expected_seconds_)) {
        --largest;
        ++share;
        self.passes_since_probe = 0;
      }
    }
    first += share;
  }
}

std::size_t AutoPolicy::claim_size(std::size_t side, Ranges left, double now) {
  SideModel& model = side_at(side).model;
  const Range own = left[side];
  if (side == cpu_side) {
    if (!model.known()) return 1;
    const double timely = worker_claim_seconds / model.seconds(back_of(own, 1));
    const double fair = static_cast<double>(own.size()) / (4 * model.servers());
    return static_cast<std::size_t>(std::max(1.0, std::min(timely, fair)));
  }

  std::size_t chunks = own.size();
  const double part = model.familiar(own) ? familiar_claim : unfamiliar_claim;
  const double whole = model.seconds(own);
  const double pass = expected_seconds_ == unknown ? now : expected_seconds_;
  if (std::ranges::count(sides_, true, &Side::invited) > 1 &&
      (1 - familiar_claim) * whole >
          std::max(launches_to_repay_a_split * model.fixed(), negligible_tail * pass)) {
    chunks = 1 + largest_count(chunks - 1, [&](std::size_t count) {
               return model.seconds(front_of(own, count)) < part * whole;
             });
  }
  const Range rest = left[cpu_side];
  const double cpu_needs = rest.empty() ? 0 : sides_[cpu_side].model.finish(rest, now) - now;
  chunks = std::min(chunks, model.trusted_launch(cpu_needs));
  model.started(front_of(own, chunks), now);
  return chunks;
}

/// The most chunks from the open end of `left` that a side would finish before their owner.
std::size_t AutoPolicy::worth_stealing(std::size_t side, std::size_t victim, Range left,
                                       double now) const {
  const SideModel& thief = sides_[side].model;
  const SideModel& owner = sides_[victim].model;
  // Nothing is known until something is tried, but not with a side's last chunks.
  const std::size_t trial = left.size() > owner.servers() ? 1 : 0;
  if (!thief.known()) return victim == cpu_side ? trial : 1;
  if (!owner.known()) {
    // The owner has not finished a chunk yet, so one takes it at least this long.
    return std::max<std::size_t>(
        1, largest_count(left.size(), [&](std::size_t count) {
          const auto rounds =
              static_cast<double>(divide_up(left.size() - count + 1, owner.servers()));
          return thief.launch_seconds(front_of(left, count)) < now * rounds;
        }));
  }

  const bool front = victim == cpu_side;
  // Calling caches back from a device costs about as much as a launch there.
  const double start = now + (front ? 0 : owner.fixed());
  const std::size_t sure = largest_count(left.size(), [&](std::size_t count) {
    // The last chunk taken is the one in doubt, so the owner's time includes it.
    const std::size_t kept = left.size() - count + 1;
    return start + thief.launch_seconds(front ? front_of(left, count) : back_of(left, count)) <
           owner.finish(front ? back_of(left, kept) : front_of(left, kept), now);
  });
  // Early in a first pass the owner may have met only cheap items. Leaving is for good, so stay.
  const bool early = !owner.familiar(left) && 8 * owner.chunks_done() < left.size();
  return sure == 0 && front && early ? trial : sure;
}

Steal AutoPolicy::steal(std::size_t side, Ranges left, double now) {
  side_at(left.size() - 1);
  sides_[side].invited = true;
  Steal best;
  for (std::size_t victim = 0; victim < left.size(); ++victim) {
    if (left[victim].empty()) continue;
    const std::size_t chunks = worth_stealing(side, victim, left[victim], now);
    if (chunks > best.chunks) best = {victim, chunks};
  }
  return best;
}

void AutoPolicy::ran(std::size_t side, Range chunks, double started, double now) {
  side_at(side).model.ran(chunks, now - started);
}

void AutoPolicy::retired(std::size_t side, double now) { side_at(side).model.retired(now); }

void AutoPolicy::learn(double now) {
  for (Side& side : sides_) side.model.learn(sides_[cpu_side].model);
  if (on_trial_) trials_.learn(now, static_cast<double>(chunks_.size()));
}

}  // namespace coexec::detail
