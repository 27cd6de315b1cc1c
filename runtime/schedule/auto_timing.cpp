// The automatic policy in a pass that it could not plan: it times the sides on a few chunks, and
// then deals out the rest.
#include <utility>

#include "runtime/schedule/auto_policy.hpp"
#include "runtime/schedule/stealing.hpp"

namespace coexec::detail {
namespace {

/// A device is not even timed unless the CPU has this long to go.
constexpr double seconds_worth_timing = 1e-3;

}  // namespace

void AutoPolicy::join(std::size_t side, const Offer& offer) {
  make_room(side + 1);
  models_[side].take(offer);
  models_[side].begin_pass(1, expected_seconds_);
  sides_[side].part = Part::timing;
  basis_ = Basis::guess;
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
  // The bus is being timed too, and may be several times slower than was forecast.
  const double at_risk = std::max(0.3e-3, 0.01 * passes_ * cpu.seconds(chunks_) / cpu.servers());
  const std::size_t enough = std::max<std::size_t>(
      2, largest_count(planner(chunks_).timing_chunks(), [&](std::size_t count) {
        return !cpu.known() || static_cast<double>(count) * model.seconds_a_move() < at_risk;
      }));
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
  Forecast forecast = choose_lineup(team, &Promises::best);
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

}  // namespace coexec::detail
