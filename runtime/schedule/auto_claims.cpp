// The automatic policy within a pass: how much a side starts at a time, and what it takes from
// another.
#include "runtime/schedule/auto_policy.hpp"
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
/// or this part of the pass.
constexpr double negligible_tail = 0.03;

}  // namespace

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

  const double part = model.familiar(own) ? familiar_claim : unfamiliar_claim;
  // Workers that stand aside for a move steal nothing meanwhile.
  const double exposed = moves_ == Moves::at_once ? 0 : 1 - model.offer().move_toll;
  const auto seconds = [&](Range some) {
    return model.seconds(some) + exposed * model.move_seconds(some);
  };
  const double whole = seconds(own);
  const double pass = expected_seconds_ == never ? now : expected_seconds_;
  const double worth_splitting =
      !one_side_only() ? std::max(launches_to_repay_a_split * model.fixed(), negligible_tail * pass)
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

}  // namespace coexec::detail
