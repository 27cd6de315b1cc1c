#include "runtime/schedule/planner.hpp"

namespace coexec::detail {
namespace {

/// A weight at which no move is made.
constexpr double forbidding = 1e15;
/// Workers that go on during a move do passes that the device would have done. That saves little if
/// their share is below this, and the move ends early in the job: before a third of its gain.
constexpr double minor_share = 0.2;
constexpr double quick_return = 3;

struct MoveCost {
  double seconds = 0;  ///< Of the device that takes longest.
  double toll = 0;     ///< What the CPU loses by standing aside.
};

MoveCost move_cost(const Planner& planner, const std::vector<std::size_t>& shares) {
  MoveCost cost;
  Range rest = planner.chunks;
  for (const std::size_t side : planner.order) {
    const double seconds = planner.sides[side].move_seconds(front_of(rest, shares[side]));
    cost = {std::max(cost.seconds, seconds),
            cost.toll + planner.sides[side].offer().move_toll * seconds};
    rest.begin += shares[side];
  }
  return {cost.seconds, std::min(cost.toll, cost.seconds)};
}

}  // namespace

Forecast Planner::balance(const Team& team, unsigned workers, double move_weight) const {
  Forecast result{std::vector<std::size_t>(sides.size())};
  const auto needs = [&](std::size_t side, Range range) {
    return sides[side].pass_seconds(range, side == cpu_side ? workers : 1) +
           move_weight * sides[side].move_seconds(range);
  };
  // Gives each device in turn what it can do in the time, and says whether the CPU can do the rest.
  const auto fits = [&](double seconds) {
    Range rest = chunks;
    for (const std::size_t side : order) {
      const auto in_time = [&](std::size_t count) {
        return needs(side, front_of(rest, count)) <= seconds;
      };
      result.shares[side] = team[side] ? largest_count(rest.size(), in_time) : 0;
      rest.begin += result.shares[side];
    }
    result.shares[cpu_side] = rest.size();
    if (rest.empty() || !team[cpu_side]) return rest.empty();
    const double toll = move_weight == 1 ? move_cost(*this, result.shares).toll : 0;
    return needs(cpu_side, rest) + toll <= seconds;
  };

  double high = 0;
  for (std::size_t side = 0; side < team.size(); ++side) {
    if (!team[side]) continue;
    const double alone =
        move_weight == forbidding ? sides[side].pass_seconds(chunks) : needs(side, chunks);
    high = std::max(high, alone);
  }
  if (!fits(high)) return result;
  if (std::ranges::count(team, true) > 1) {
    for (double low = 0; high - low > 1e-3 * high;) {
      const double middle = (low + high) / 2;
      (fits(middle) ? high : low) = middle;
    }
    fits(high);
  } else if (team[cpu_side]) {
    high = needs(cpu_side, chunks);
  }
  result.seconds = result.mean_seconds = high;
  return result;
}

Forecast Planner::forecast(const Team& team, unsigned workers) const {
  Forecast settled = balance(team, workers, 0);
  const MoveCost all = move_cost(*this, settled.shares);
  if (all.seconds == 0) return settled;

  Forecast staying = balance(team, workers, forbidding);
  const double gain = passes * (staying.seconds - settled.seconds);
  if (gain < move_margin * (team[cpu_side] ? all.toll : all.seconds)) return staying;

  // Several devices would move their chunks again each time that the ranges before theirs grew.
  const bool several = std::count(team.begin() + 1, team.end(), true) > 1;
  const double cpu_share =
      static_cast<double>(settled.shares[cpu_side]) / static_cast<double>(chunks.size());
  if (passes >= quick_return && (several || cpu_share < minor_share) &&
      (!team[cpu_side] || gain > quick_return * all.seconds)) {
    settled.moves = Moves::at_once;
    settled.mean_seconds += all.seconds / passes;
    settled.seconds += all.seconds;
    return settled;
  }
  Forecast now = balance(team, workers, 1);
  now.moves = Moves::alongside;
  // The workers that go on make up for the moves only by their own share.
  const double lost = all.seconds - cpu_share * (all.seconds - all.toll);
  now.mean_seconds = std::min(now.seconds, settled.seconds + lost / passes);
  return now;
}

}  // namespace coexec::detail
