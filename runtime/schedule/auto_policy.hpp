// The automatic policy. It times the sides as a loop's first pass begins, and then shares out each
// pass by what the rest of the job would gain.
#pragma once

#include <functional>

#include "runtime/schedule/lineup.hpp"
#include "runtime/schedule/planner.hpp"

namespace coexec::detail {

class AutoPolicy final : public Policy {
 public:
  Plan plan(const Outlook& outlook) override;
  void join(std::size_t side, const Offer& offer) override;
  std::size_t claim_size(std::size_t side, Ranges left, double now) override;
  void deal(std::span<Range> left, double now) override;
  Steal steal(std::size_t side, Ranges left, double now) override;
  unsigned call_workers(Ranges left, double now) override;
  void ran(std::size_t side, const Claim& claim, double now) override;
  void retired(std::size_t side, double now) override;
  void learn(double now) override;
  std::size_t favourite(const Outlook& outlook, double seconds) const override;
  double speed(std::size_t side) const override;

 private:
  /// What a side is about in this pass.
  enum class Part {
    out,
    /// A device takes a few chunks at a time, until deal() knows enough. Meanwhile one worker
    /// runs one chunk, before the others start: they could not be called back from theirs.
    timing,
    probing,  ///< It runs what it was given, and takes no more.
    working,
  };
  struct Side {
    Part part = Part::out;
    double timed_at = never;  ///< When its timing was done.
    unsigned passes_idle = 0;
    unsigned probes = 0;  ///< Since it last worked.
  };
  /// Where this pass's shares came from.
  enum class Basis {
    guess,     ///< Some side has not been timed.
    forecast,  ///< From the models, in the line-up that the trials chose.
    habit,     ///< The last plan again, with nothing learnt.
  };

  /// Beyond this speed, a device starts without the CPU.
  static constexpr double dominant_speed = 9;
  /// Idle workers are called only so often, and only for more work than this.
  static constexpr double seconds_worth_workers = 0.02;

  bool one_side_only() const {
    return std::ranges::count(sides_, Part::out, &Side::part) + 1 == std::ssize(sides_);
  }
  void make_room(std::size_t sides);
  bool keeps_habit(const Outlook& outlook) const;
  void sort_devices();
  Planner planner(Range chunks) const { return {models_, order_, chunks, passes_}; }
  unsigned workers_beside(const Team& team) const;
  /// The forecast of the line-up that `choose` picks, of the CPU and those of `team`.
  Forecast choose_lineup(Team& team, const std::function<Lineup(const Promises&)>& choose) const;
  bool worth_timing(std::size_t side, Range chunks) const;
  void plan_by_forecast(Team team);
  void plan_by_earlier_loop(const Team& team);
  void probe(const Team& ready);
  Steal steal_to_time(std::size_t side, Range left, double now);

  std::vector<SideModel> models_;
  std::vector<Side> sides_;
  std::vector<std::size_t> order_;
  LineupTrials trials_;
  std::size_t most_chunks_ = 0;
  std::size_t passes_run_ = 0;

  // Of this pass.
  Range chunks_;
  unsigned workers_ = 1;
  double passes_ = 1;
  Plan plan_;
  Basis basis_ = Basis::guess;
  Moves moves_ = Moves::none;
  double cpu_began_ = never;  ///< Its first claim.
  double expected_seconds_ = never;
  double returning_seconds_ = 0;
  double seconds_since_plan_ = 0;
};

}  // namespace coexec::detail
