#include "runtime/schedule/auto_policy.hpp"

#include <cmath>
#include <functional>
#include <utility>

#include "runtime/schedule/stealing.hpp"

namespace coexec::detail {
namespace {

/// Long enough to hide the queue's mutex, short enough to leave the range open to thieves.
constexpr double worker_claim_seconds = 200e-6;
/// A device starts this much of its range at a time, so that the rest can still be stolen,
constexpr double familiar_claim = 0.65;
constexpr double unfamiliar_claim = 0.35;
/// unless the rest is worth less than this many launches,
constexpr double launches_to_repay_a_split = 8;
/// or this part of the pass,
constexpr double negligible_tail = 0.03;
/// or, with the workers idle, less than it takes to notice that they are needed.
constexpr double seconds_worth_workers = 0.02;
/// Planning and learning take some microseconds, so a side that works alone is reconsidered only
/// this often.
constexpr double habit_seconds = 5e-3;
/// A device is not even timed unless the CPU has this long to go.
constexpr double seconds_worth_timing = 1e-3;
/// Beyond this speed, a device starts without the CPU.
constexpr double dominant_speed = 9;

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

template <class Choose>
Forecast AutoPolicy::choose_lineup(Team& team, Choose choose) const {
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
    // A worker that is slower at one chunk than the devices are at all cannot come to matter.
    if (side == cpu_side && seconds(1) > usual) continue;
    const double cost = disturbance * usual + waking_seconds;
    if (!trials_.can_afford(cost + std::max(0.0, seconds(count) - usual))) continue;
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

void AutoPolicy::join(std::size_t side, const Offer& offer) {
  make_room(side + 1);
  models_[side].take(offer);
  models_[side].begin_pass(1, expected_seconds_);
  sides_[side].part = Part::timing;
  basis_ = Basis::guess;
}

std::size_t AutoPolicy::claim_size(std::size_t side, Ranges left, double now) {
  SideModel& model = models_[side];
  const Range own = left[side];
  if (side == cpu_side) {
    cpu_began_ = std::min(cpu_began_, now);
    if (!model.known()) return 1;
    if (sides_[side].part == Part::timing) return 0;
    const double timely = worker_claim_seconds / model.seconds(back_of(own, 1));
    const double fair = static_cast<double>(own.size()) / (4 * model.servers());
    return static_cast<std::size_t>(std::max(1.0, std::min(timely, fair)));
  }
  if (basis_ == Basis::habit) return own.size();

  const bool alone = std::ranges::count(sides_, Part::out, &Side::part) + 1 == std::ssize(sides_);
  const double part = model.familiar(own) ? familiar_claim : unfamiliar_claim;
  // Workers that stand aside for a move steal nothing meanwhile.
  const double exposed = moves_ == Moves::at_once ? 0 : 1 - model.offer().move_toll;
  const auto seconds = [&](Range some) {
    return model.seconds(some) + exposed * model.move_seconds(some);
  };
  const double whole = seconds(own);
  const double pass = expected_seconds_ == never ? now : expected_seconds_;
  const double worth_splitting =
      !alone ? std::max(launches_to_repay_a_split * model.fixed(), negligible_tail * pass)
      : basis_ == Basis::guess ? seconds_worth_workers
                               : never;
  std::size_t chunks = own.size();
  if (sides_[side].part == Part::working && (1 - familiar_claim) * whole > worth_splitting) {
    chunks = 1 + largest_count(chunks - 1, [&](std::size_t count) {
               return seconds(front_of(own, count)) < part * whole;
             });
  }
  const SideModel& cpu = models_[cpu_side];
  const bool planned = expected_seconds_ != never || sides_[cpu_side].part == Part::out;
  const double cpu_needs = cpu.pass_seconds(planned ? chunks_ : left[cpu_side], workers_);
  chunks = std::min(chunks, model.trusted_launch(cpu_needs));
  model.started(front_of(own, chunks), now);
  return chunks;
}

bool AutoPolicy::worth_timing(std::size_t side, Range chunks) const {
  const SideModel& cpu = models_[cpu_side];
  if (!cpu.known()) return true;
  const double pass = cpu.pass_seconds(chunks_, workers_);
  return passes_ * pass > seconds_worth_timing && models_[side].fixed() < pass &&
         repays_moving(models_[side], cpu, chunks, passes_);
}

/// A device that cannot tell yet whether it is wanted asks again, at growing intervals.
Steal AutoPolicy::steal_to_time(std::size_t side, Range left, double now) {
  const SideModel& model = models_[side];
  const SideModel& cpu = models_[cpu_side];
  const auto later = [&](double growth) {
    return Steal{.again =
                     now + growth * (cpu_began_ != never ? now - cpu_began_ : now / 4) + 50e-6};
  };
  if (model.sized()) {
    sides_[side].timed_at = std::min(sides_[side].timed_at, now);
    return later(0.1);
  }
  const std::size_t enough =
      std::min(planner(chunks_).timing_chunks(), planner(chunks_).prudent_count(side, left) + 1);
  const std::size_t chunks =
      !worth_timing(side, left)
          ? 0
          : std::min({worth_stealing(models_, side, cpu_side, left, now, passes_), enough,
                      model.trusted_launch(cpu.finish(left, now) - now)});
  if (chunks > 0) return {cpu_side, chunks};
  if (!cpu.familiar(left)) return later(0.5);
  sides_[side].part = Part::out;
  return {};
}

void AutoPolicy::deal(std::span<Range> left, double now) {
  SideModel& cpu = models_[cpu_side];
  if (basis_ != Basis::guess || left[cpu_side].empty()) return;
  // What the CPU does before its first chunk tends to be a small part of a pass.
  constexpr double pass_over_preparing = 4;
  cpu.still_running(cpu_began_ != never ? now - cpu_began_
                                        : pass_over_preparing * now * workers_ /
                                              static_cast<double>(chunks_.size()));
  Team team(models_.size());
  double first_timed = never;
  bool all_timed = true;
  for (const std::size_t side : order_) {
    if (sides_[side].part != Part::timing) continue;
    team[side] = models_[side].sized() && side < left.size() && left[side].empty();
    all_timed &= team[side];
    if (team[side]) first_timed = std::min({first_timed, sides_[side].timed_at, now});
  }
  // The others get a few times as long as the first.
  if (first_timed == never || (!all_timed && now < 4 * first_timed)) return;

  const Team timed = team;
  const bool others_work = std::ranges::any_of(
      order_, [this](std::size_t side) { return sides_[side].part == Part::working; });
  for (const std::size_t side : order_) {
    if (timed[side] && others_work) sides_[side].part = Part::working;
  }
  if (others_work) return;

  sort_devices();
  team[cpu_side] = true;
  Forecast forecast = choose_lineup(team, std::mem_fn(&Promises::best));
  // Until a worker ends a chunk, the CPU may be slower than it seems, but not faster.
  if (team[cpu_side] && !cpu.known()) return;
  // In its first pass, it may so far have met only cheap items.
  if (std::ranges::count(team, true) == 1 && team[cpu_side] && !cpu.familiar(chunks_)) return;
  Range rest = chunks_;
  if (forecast.moves != Moves::at_once) {
    rest = left[cpu_side];
    forecast.shares = planner(rest).balance(team, cpu.servers(), Moves::alongside).shares;
  }
  moves_ = forecast.moves;
  for (const std::size_t side : order_) {
    if (!timed[side]) continue;
    sides_[side].part = team[side] ? Part::working : Part::out;
    if (forecast.moves == Moves::none && team[cpu_side]) continue;
    left[side] = overlap(front_of(rest, forecast.shares[side]), left[cpu_side]);
    left[cpu_side].begin += left[side].size();
    rest.begin += forecast.shares[side];
  }
  if (!team[cpu_side]) sides_[cpu_side].part = Part::out;
}

Steal AutoPolicy::steal(std::size_t side, Ranges left, double now) {
  if (basis_ == Basis::habit) return {};
  Part& part = sides_[side].part;
  if (part == Part::timing && side == cpu_side) return {};
  if (part == Part::timing && !left[cpu_side].empty())
    return steal_to_time(side, left[cpu_side], now);
  if (part == Part::timing) part = Part::working;
  // A worker that is called to probe has no range.
  const bool called = part == Part::probing && !models_[side].known();
  if (part != Part::working && !called) return {};

  Steal best;
  for (std::size_t victim = 0; victim < left.size(); ++victim) {
    if (left[victim].empty()) continue;
    // Whatever is taken from a device that is to have it would only be moved later.
    if (moves_ == Moves::at_once && models_[victim].move_seconds(back_of(left[victim], 1)) > 0)
      continue;
    std::size_t chunks = worth_stealing(models_, side, victim, left[victim], now, passes_);
    if (victim == cpu_side)
      chunks = planner(chunks_).prudent_count(side, front_of(left[victim], chunks));
    if (chunks > best.chunks) best = {victim, chunks};
  }
  return best;
}

/// The devices were given everything on slight evidence, which a long pass has time to check.
unsigned AutoPolicy::call_workers(Ranges left, double now) {
  SideModel& cpu = models_[cpu_side];
  Part& part = sides_[cpu_side].part;
  const Range most = std::ranges::max(left, {}, &Range::size);
  if (part == Part::timing && !most.empty()) {
    part = Part::working;
    return cpu.servers();
  }
  if (basis_ != Basis::guess || most.empty() || now < seconds_worth_workers) return 0;
  const SideModel& owner = models_[std::ranges::find(left, most) - left.begin()];
  const double needs =
      owner.seconds(most) + (moves_ == Moves::at_once ? 0 : owner.move_seconds(most));
  if (part == Part::working || (owner.known() && needs < seconds_worth_workers)) return 0;
  // Its first chunk may need preparing, which the pass would have to wait for.
  if (!cpu.known() && owner.known() && needs < 5 * seconds_worth_workers) return 0;
  if (!cpu.known()) return std::exchange(part, Part::probing) == Part::out ? 1 : 0;
  if (cpu.launch_seconds(most) > dominant_speed / 2 * needs) return 0;
  part = Part::working;
  moves_ = Moves::alongside;
  return cpu.servers();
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
  const bool lone = std::ranges::count(plan_.invited, true) == 1 &&
                    std::ranges::count(sides_, Part::out, &Side::part) + 1 == std::ssize(sides_);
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

double AutoPolicy::speed(std::size_t side) const {
  if (side >= models_.size() || !models_[cpu_side].known() || !models_[side].sized()) return 0;
  return models_[cpu_side].pass_seconds(chunks_, workers_) / models_[side].pass_seconds(chunks_);
}

}  // namespace coexec::detail
