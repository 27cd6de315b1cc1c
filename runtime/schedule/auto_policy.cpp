// The automatic policy between passes: it plans one, and learns from it.
#include "runtime/schedule/auto_policy.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace coexec::detail {
namespace {

/// Planning and learning take some microseconds, so a side that works alone is reconsidered only
/// this often.
constexpr double habit_seconds = 5e-3;

}  // namespace

void AutoPolicy::make_room(std::size_t sides) {
  while (models_.size() < sides) {
    if (!models_.empty()) order_.push_back(models_.size());
    models_.emplace_back(!models_.empty()).cover(most_chunks_);
    sides_.emplace_back();
  }
}

/// By where their data lies. Of those that hold next to none, the fastest comes first, since the
/// first must fetch the chunks on which the others were timed.
void AutoPolicy::sort_devices() {
  if (order_.size() < 2) return;
  std::ranges::sort(order_, {}, [this](std::size_t side) {
    const Range home = planner(chunks_).home(side);
    return std::tuple(home.empty() ? chunks_.end + 1 : home.end, models_[side].seconds(chunks_),
                      side);
  });
}

unsigned AutoPolicy::workers_beside(const Team& team) const {
  unsigned displaced = 0;
  for (const std::size_t side : order_)
    displaced += team[side] ? models_[side].offer().displaces : 0;
  return workers_ > displaced ? workers_ - displaced : 1;
}

Forecast AutoPolicy::choose_lineup(Team& team,
                                   const std::function<Lineup(const Promises&)>& choose) const {
  std::array teams{team, Team(team.size()), team};
  teams[1][cpu_side] = true;
  teams[2][cpu_side] = false;
  std::array<Forecast, 3> forecasts;
  Promises promises{.passes = passes_};
  for (std::size_t i = 0; i < teams.size(); ++i) {
    forecasts[i] = planner(chunks_).forecast(teams[i], workers_beside(teams[i]));
    promises.seconds[i] = forecasts[i].mean_seconds;
    if (promises.seconds[i] == never) continue;
    const double returning = planner(chunks_).return_seconds(forecasts[i].shares[cpu_side]);
    promises.seconds[i] += returning / passes_;
    // If it loses, what came back goes out again.
    promises.outlay[i] =
        std::max(0.0, forecasts[i].seconds - forecasts[i].mean_seconds) + 2 * returning;
  }
  const auto chosen = static_cast<std::size_t>(choose(promises));
  team = teams[chosen];
  return forecasts[chosen];
}

bool AutoPolicy::keeps_habit(const Outlook& outlook) const {
  const auto unchanged = [&](std::size_t side) {
    return outlook.sides[side].ready == models_[side].offer().ready;
  };
  return seconds_since_plan_ > 0 && seconds_since_plan_ < habit_seconds &&
         outlook.chunks == chunks_ && outlook.sides.size() == plan_.shares.size() &&
         std::ranges::all_of(order_, unchanged);
}

Plan AutoPolicy::plan(const Outlook& outlook) {
  if (keeps_habit(outlook)) {
    basis_ = Basis::habit;
    return plan_;
  }
  const std::size_t sides = outlook.sides.size();
  chunks_ = outlook.chunks;
  workers_ = outlook.workers;
  passes_ = static_cast<double>(outlook.passes);
  most_chunks_ = std::max(most_chunks_, chunks_.end);
  make_room(sides);
  Team ready(sides);
  Team timed(sides);
  for (std::size_t side = 0; side < sides; ++side) {
    models_[side].cover(most_chunks_);
    models_[side].take(outlook.sides[side]);
    models_[side].begin_pass(side == cpu_side ? workers_ : 1, 0);
    ready[side] = outlook.sides[side].ready;
    timed[side] = ready[side] && (side == cpu_side ? models_[side].known() : models_[side].sized());
  }
  sort_devices();

  plan_ = {std::vector<std::size_t>(sides), Team(sides), workers_, order_};
  plan_.shares[cpu_side] = chunks_.size();
  basis_ = Basis::guess;
  moves_ = Moves::none;
  cpu_began_ = expected_seconds_ = never;
  seconds_since_plan_ = returning_seconds_ = 0;
  const bool any_timed = std::count(timed.begin() + 1, timed.end(), true) > 0;
  if (chunks_.empty()) return plan_;
  if (timed[cpu_side] && any_timed) {
    plan_by_forecast(timed);
  } else if (!timed[cpu_side]) {
    plan_by_earlier_loop(ready);
  }

  // A device that is still opening, or has never been timed, joins when it can.
  Team beside(sides);
  for (std::size_t side = 0; side < sides; ++side) {
    const bool untimed =
        side != cpu_side && !models_[side].sized() && (!ready[side] || worth_timing(side, chunks_));
    sides_[side].part = plan_.shares[side] > 0   ? Part::working
                        : ready[side] && untimed ? Part::timing
                                                 : Part::out;
    sides_[side].timed_at = never;
    plan_.invited[side] = plan_.shares[side] > 0 || untimed;
    beside[side] = sides_[side].part != Part::out;
    if (sides_[side].part == Part::timing) basis_ = Basis::guess;
  }
  plan_.workers = workers_beside(beside);
  probe(ready);
  for (std::size_t side = 0; side < sides; ++side)
    models_[side].begin_pass(side == cpu_side ? plan_.workers : 1, expected_seconds_);
  if (!timed[cpu_side] && plan_.shares[cpu_side] == chunks_.size() &&
      std::ranges::count(sides_, Part::timing, &Side::part) > 0) {
    sides_[cpu_side].part = Part::timing;
    plan_.workers = 1;
  }
  return plan_;
}

void AutoPolicy::plan_by_forecast(Team team) {
  Forecast forecast = choose_lineup(team, [this](const Promises& promises) {
    return trials_.choose(promises, static_cast<double>(chunks_.size()));
  });
  plan_.shares = std::move(forecast.shares);
  basis_ = Basis::forecast;
  moves_ = forecast.moves;
  expected_seconds_ = forecast.seconds;
  returning_seconds_ = planner(chunks_).return_seconds(plan_.shares[cpu_side]);
  // Where launches are dear, a device grows into its share over several passes.
  const double cpu_alone = models_[cpu_side].pass_seconds(chunks_, workers_);
  for (const std::size_t side : order_) {
    const std::size_t trusted = models_[side].trusted_launch(cpu_alone);
    if (plan_.shares[side] <= trusted || models_[side].fixed() < 0.1 * cpu_alone) continue;
    plan_.shares[cpu_side] += std::exchange(plan_.shares[side], trusted) - trusted;
    basis_ = Basis::guess;
  }
}

/// Shares by the speeds that another loop found on this data, if that needs little of it to move.
void AutoPolicy::plan_by_earlier_loop(const Team& team) {
  double together = 0;
  for (const std::size_t side : order_) together += team[side] ? models_[side].offer().speed : 0;
  if (together == 0) return;
  std::vector<std::size_t> shares(team.size());
  double speed_left = together + (together < dominant_speed ? 1 : 0);
  Range rest = chunks_;
  std::size_t held = 0;
  for (const std::size_t side : order_) {
    const Offer& offer = models_[side].offer();
    if (!team[side] || offer.speed == 0) continue;
    shares[side] =
        std::lround(static_cast<double>(rest.size()) * std::min(1.0, offer.speed / speed_left));
    held += offer.move_seconds > 0 ? offer.held.count(front_of(rest, shares[side])) : shares[side];
    rest.begin += shares[side];
    speed_left -= offer.speed;
  }
  if (4 * held < 3 * (chunks_.size() - rest.size())) return;
  shares[cpu_side] = rest.size();
  plan_.shares = std::move(shares);
}

/// Now and then gives a little to a side that has none, in case it has become faster or was timed
/// badly. The further behind it was, and the more often it has been tried, the longer it waits.
void AutoPolicy::probe(const Team& ready) {
  constexpr double shortest_rest = 8;
  constexpr double longest_rest = 64;
  // Besides any delay, a second side disturbs a pass.
  constexpr double disturbance = 0.05;
  constexpr double waking_seconds = 100e-6;
  std::size_t& largest = *std::ranges::max_element(plan_.shares);
  const auto owner = static_cast<std::size_t>(&largest - plan_.shares.data());
  if (!models_[owner].known()) return;
  const double usual = expected_seconds_ != never
                           ? expected_seconds_
                           : models_[owner].pass_seconds(chunks_, models_[owner].servers());
  for (std::size_t side = 0; side < ready.size(); ++side) {
    Side& self = sides_[side];
    const SideModel& model = models_[side];
    if (self.part != Part::out) self.passes_idle = self.probes = 0;
    if (self.part != Part::out || !ready[side] || (side != cpu_side && !model.known())) continue;
    const double behind = model.known() ? model.pass_seconds(chunks_, model.servers()) / usual
                                        : models_[owner].offer().speed;
    const double rest = std::clamp(std::ldexp(std::max(behind, shortest_rest), self.probes),
                                   shortest_rest, longest_rest);
    if (self.passes_idle < rest || largest < 2 || passes_ < 4 || moves_ != Moves::none) continue;

    // One chunk cannot tell a device's speed from its fixed cost, so it gets what delays nothing.
    const auto seconds = [&](std::size_t count) {
      const Range some = side == cpu_side ? back_of(chunks_, count) : front_of(chunks_, count);
      return model.known() ? model.pass_seconds(some) + model.move_seconds(some)
                           : behind * usual * workers_ / static_cast<double>(chunks_.size());
    };
    const auto harmless = [&](std::size_t count) {
      return seconds(count) < usual / 2 &&
             model.move_seconds(front_of(chunks_, count)) < disturbance * usual;
    };
    const std::size_t most =
        side == cpu_side ? 1 : std::min(largest / 2, planner(chunks_).timing_chunks());
    const std::size_t count = std::max<std::size_t>(1, largest_count(most, harmless));
    // A worker that is slower at one chunk than the devices are at all can matter only if it was
    // timed badly.
    const double stall = (side == cpu_side ? 10 : 1) * std::max(0.0, seconds(count) - usual);
    const double cost = disturbance * usual + waking_seconds;
    if (!trials_.can_afford(cost + stall)) continue;
    trials_.pay(cost);
    if (count > 1) models_[side].forget_speed();
    largest -= count;
    plan_.shares[side] = count;
    plan_.invited[side] = true;
    if (side == cpu_side) plan_.workers = 1;
    self = {.part = Part::probing, .probes = std::min(self.probes + 1, 8U)};
    return;
  }
}

void AutoPolicy::ran(std::size_t side, const Claim& claim, double now) {
  if (basis_ != Basis::habit) models_[side].ran(claim, now);
}

void AutoPolicy::retired(std::size_t side, double now) { models_[side].retired(now); }

void AutoPolicy::learn(double now) {
  trials_.save(now);
  for (Side& side : sides_) ++side.passes_idle;
  if (basis_ == Basis::habit) {
    seconds_since_plan_ += now;
    return;
  }
  double moving = 0;
  for (const SideModel& model : models_) moving = std::max(moving, model.seconds_moving());
  const bool steady = moving < 0.1 * now && returning_seconds_ < 0.1 * expected_seconds_;
  const bool lone = std::ranges::count(plan_.invited, true) == 1 && one_side_only();
  const bool undisturbed = steady && (basis_ == Basis::forecast || lone);
  for (SideModel& model : models_) model.learn(models_[cpu_side], undisturbed);

  const auto chunks = static_cast<double>(chunks_.size());
  if (basis_ == Basis::forecast && std::ranges::count(sides_, Part::probing, &Side::part) > 0) {
    trials_.probed(now, chunks);
  } else if (basis_ == Basis::forecast && steady) {
    trials_.judge(now - moving, chunks);
  } else if (basis_ == Basis::forecast) {
    trials_.moved(now, chunks);
  }
  // A first pass is no guide to the next.
  const bool settled = basis_ == Basis::forecast ? trials_.settled() : passes_run_ > 0;
  if (lone && steady && settled) seconds_since_plan_ = now;
  ++passes_run_;
}

/// A pinned loop learns nothing more, so the device must be far ahead, and have most of its data.
std::size_t AutoPolicy::favourite(const Outlook& outlook, double seconds) const {
  constexpr double least_lead = 3;
  constexpr double slight_loss = 0.04;
  std::vector<double> speeds{1};
  for (std::size_t side = 1; side < outlook.sides.size(); ++side) {
    const Offer& offer = outlook.sides[side];
    speeds.push_back(!offer.ready ? 0 : speed(side) > 0 ? speed(side) : offer.speed);
  }
  const auto side = static_cast<std::size_t>(std::ranges::max_element(speeds) - speeds.begin());
  const Offer& offer = outlook.sides[side];
  const double others = std::accumulate(speeds.begin(), speeds.end(), -speeds[side]);
  const bool moved =
      offer.move_seconds == 0 || 4 * offer.held.count(outlook.chunks) >= 3 * outlook.chunks.size();
  if (speeds[side] < least_lead * others || !moved) return cpu_side;
  const double loss = others / (speeds[side] + others);
  if (loss <= slight_loss) return side;
  const bool timed = side < models_.size() && models_[side].sized();
  return (timed ? loss * models_[side].pass_seconds(chunks_) : never) <= seconds ? side : cpu_side;
}

double AutoPolicy::speed(std::size_t side) const {
  if (side >= models_.size() || !models_[cpu_side].known() || !models_[side].sized()) return 0;
  return models_[cpu_side].pass_seconds(chunks_, workers_) / models_[side].pass_seconds(chunks_);
}

}  // namespace coexec::detail
