#include "runtime/schedule/planner.hpp"

namespace coexec::detail {
namespace {

/// Workers that go on during a move do passes that the device would have done. That saves little if
/// their share is below this, and the move ends early in the job: before a third of its gain.
constexpr double minor_share = 0.2;
constexpr double quick_return = 3;
constexpr double timing_noise = 0.05;

struct MoveCost {
  double seconds = 0;
  double toll = 0;  ///< What the CPU loses by standing aside.
};

MoveCost move_cost(const Planner& planner, const std::vector<std::size_t>& shares) {
  MoveCost cost;
  double longest = 0;
  Range rest = planner.chunks;
  for (const std::size_t side : planner.order) {
    const double seconds = planner.sides[side].move_seconds(front_of(rest, shares[side]));
    longest = std::max(longest, seconds);
    cost = {cost.seconds + seconds, cost.toll + planner.sides[side].offer().move_toll * seconds};
    rest.begin += shares[side];
  }
  // Devices may each have a bus, or share one.
  const double seconds = (longest + cost.seconds) / 2;
  return {seconds, std::min(cost.toll, seconds)};
}

/// For each side, the first and last chunk at which its range may end so that little moves.
std::vector<Range> ends_at_home(const Planner& planner, const Team& team) {
  std::vector<Range> ends(team.size(), planner.chunks);
  // The CPU can begin anywhere, and so can a device with nothing yet.
  bool last = true;
  bool next_has_home = false;
  for (auto side = planner.order.rbegin(); side != planner.order.rend(); ++side) {
    if (!team[*side]) continue;
    const Range home = planner.home(*side);
    if (!home.empty() && next_has_home) ends[*side] = {home.end, home.end};
    if (last && team[cpu_side]) ends[*side].end = home.end;
    next_has_home = !home.empty();
    last &= team[cpu_side] && home.empty();
  }
  return ends;
}

}  // namespace

double Planner::return_seconds(std::size_t share) const {
  double seconds = 0;
  for (const std::size_t side : order) {
    const Offer& offer = sides[side].offer();
    seconds += offer.only_copy * sides[side].seconds_a_move() *
               static_cast<double>(offer.held.count(back_of(chunks, share)));
  }
  return seconds;
}

Range Planner::home(std::size_t side) const {
  const std::vector<Range> held = sides[side].offer().held.within(chunks);
  const Range most = held.empty() ? Range() : std::ranges::max(held, {}, &Range::size);
  const bool only_timed = order.size() > 1 && most.size() <= timing_chunks() + 1;
  return only_timed ? Range() : most;
}

std::size_t Planner::timing_chunks() const {
  return std::clamp<std::size_t>(chunks.size() / (8 * order.size() * order.size()), 2, 32);
}

bool Planner::marginal(std::size_t side, double weight) const {
  constexpr double safe_return = 2;
  const SideModel& cpu = sides[cpu_side];
  return passes * cpu.seconds(chunks) / cpu.servers() <
         safe_return * weight * sides[side].seconds_a_move() * static_cast<double>(chunks.size());
}

std::size_t Planner::prudent_count(std::size_t side, Range wanted) const {
  constexpr double part_at_risk = 0.03;
  constexpr double shortest_step = 1.5e-3;
  if (!marginal(side, sides[side].offer().move_toll)) return wanted.size();
  const double job = passes * sides[cpu_side].seconds(chunks) / sides[cpu_side].servers();
  const auto short_enough = [&](std::size_t count) {
    return sides[side].move_seconds(front_of(wanted, count - 1)) <
           std::max(shortest_step, part_at_risk * job);
  };
  return largest_count(wanted.size(), short_enough);
}

Forecast Planner::balance(const Team& team, unsigned workers, Moves moves) const {
  Forecast result{std::vector<std::size_t>(sides.size()), moves};
  const std::vector<Range> ends =
      moves == Moves::none ? ends_at_home(*this, team) : std::vector(team.size(), chunks);
  const auto needs = [&](std::size_t side, Range range) {
    return sides[side].pass_seconds(range, side == cpu_side ? workers : 1) +
           (moves == Moves::alongside ? sides[side].move_seconds(range) : 0);
  };
  // Gives each device in turn what it can do in the time, and says whether the CPU can do the rest.
  const auto fits = [&](double seconds) {
    Range rest = chunks;
    for (const std::size_t side : order) {
      if (!team[side]) continue;
      const auto in_time = [&](std::size_t count) {
        return needs(side, front_of(rest, count)) <= seconds;
      };
      result.shares[side] = largest_count(overlap(rest, {0, ends[side].end}).size(), in_time);
      rest.begin += result.shares[side];
      if (rest.begin < ends[side].begin) return false;
    }
    result.shares[cpu_side] = rest.size();
    if (rest.empty() || !team[cpu_side]) return rest.empty();
    const double toll = moves == Moves::alongside ? move_cost(*this, result.shares).toll : 0;
    return needs(cpu_side, rest) + toll <= seconds;
  };

  double high = 0;
  for (std::size_t side = 0; side < team.size(); ++side) {
    if (team[side]) high = std::max(high, needs(side, chunks));
  }
  while (!fits(high)) high *= 2;
  if (std::ranges::count(team, true) > 1) {
    for (double low = 0; high - low > 1e-3 * high;) {
      const double middle = (low + high) / 2;
      (fits(middle) ? high : low) = middle;
    }
    fits(high);
  }
  if (moves == Moves::alongside && order.size() == 1 && team[cpu_side]) {
    result.shares[1] = prudent_count(1, front_of(chunks, result.shares[1]));
    result.shares[cpu_side] = chunks.size() - result.shares[1];
  }
  const double moving = moves == Moves::alongside ? 0 : move_cost(*this, result.shares).seconds;
  result.seconds = high + moving;
  result.mean_seconds = high + moving / passes;
  if (moves != Moves::alongside) result.moves = moving > 0 ? Moves::at_once : Moves::none;
  return result;
}

Forecast Planner::forecast(const Team& team, unsigned workers) const {
  Forecast best = balance(team, workers, Moves::at_once);
  if (best.moves == Moves::none) return best;
  const MoveCost all = move_cost(*this, best.shares);
  // Only the CPU could take over what is left of a move.
  if (!team[cpu_side] && order.size() == 1 && marginal(1, 1) &&
      all.seconds > 0.05 * passes * best.mean_seconds)
    return {};
  const double settled = best.seconds - all.seconds;

  Forecast staying = balance(team, workers, Moves::none);
  const bool several = std::count(team.begin() + 1, team.end(), true) > 1;
  // The slowest of several noisy timings looks like an imbalance.
  const double gain = passes * (staying.mean_seconds - (several ? 1 + timing_noise : 1) * settled);
  const double cost = several || !team[cpu_side] ? all.seconds : all.toll;
  const bool lasts = passes >= quick_return;
  if (lasts ? gain < move_margin * cost : team[cpu_side] && gain < move_margin * all.toll)
    return staying;

  // Several devices would move their chunks again each time that the ranges before theirs grew.
  const double cpu_share =
      static_cast<double>(best.shares[cpu_side]) / static_cast<double>(chunks.size());
  const bool quick = cpu_share < minor_share && gain > quick_return * all.seconds;
  if (lasts && (several || quick || !team[cpu_side])) return best;
  Forecast now = balance(team, workers, Moves::alongside);
  // The workers that go on make up for the moves only by their own share.
  const double lost = all.seconds - cpu_share * (all.seconds - all.toll);
  now.mean_seconds = std::min(now.seconds, settled + lost / passes);
  return now;
}

}  // namespace coexec::detail
