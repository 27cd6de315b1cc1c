// What the automatic policy knows of one side: seconds = fixed + the cost of the chunks.
//
// A chunk whose data a device does not hold must cross the bus first. That is paid once, so it is
// kept apart from the device's speed.
#pragma once

#include "runtime/schedule/cost_profile.hpp"
#include "runtime/schedule/policy.hpp"

namespace coexec::detail {

class SideModel {
 public:
  explicit SideModel(bool device) : device_(device) {}

  void cover(std::size_t chunks) { profile_.cover(chunks); }
  void take(const Offer& offer) { offer_ = offer; }
  const Offer& offer() const { return offer_; }
  /// `servers` run chunks side by side: the CPU's workers, or 1.
  void begin_pass(unsigned servers, double expected_seconds);
  void started(Range chunks, double now);
  /// No chunk has ended yet, so one takes at least this long. It stands in until one does.
  void still_running(double seconds);
  void ran(const Claim& claim, double now);
  void retired(double now) { pass_.retired = now; }
  /// The CPU learns first. Unless `undisturbed`, the side may have been late or have stood aside.
  void learn(const SideModel& cpu, bool undisturbed);
  /// Lets the next timing stand for every chunk.
  void forget_speed();

  bool known() const { return largest_.chunks > 0; }
  /// Whether launches of two sizes have told the fixed cost from that of the chunks.
  bool sized() const { return largest_.chunks > 1; }
  /// Whether it has timed these chunks in an earlier pass, or most of them.
  bool familiar(Range chunks) const;
  std::size_t chunks_done() const { return pass_.chunks; }
  double seconds_moving() const { return pass_.moving; }
  unsigned servers() const { return servers_; }

  /// Of a launch.
  double fixed() const { return fixed_; }
  /// What one server takes for `chunks`, without the fixed cost or moving them.
  double seconds(Range chunks) const;
  /// Of one chunk that it lacks.
  double seconds_a_move() const;
  /// What it takes to bring those of them that the side lacks.
  double move_seconds(Range chunks) const;
  /// What the side takes for them in one go, now.
  double launch_seconds(Range chunks) const;
  /// What `servers` take for them once they have moved, with the cost of taking part in a pass:
  /// waking up, broadcasts, handing in partials.
  double pass_seconds(Range chunks, unsigned servers = 1) const;
  /// When the side would be done, if `left` remained its own.
  double finish(Range left, double now) const;
  /// The largest launch that the timings so far vouch for, if it may last this long.
  std::size_t trusted_launch(double seconds) const;

 private:
  struct Sample {
    double chunks = 0;
    double seconds = 0;
  };
  struct Tally {
    std::size_t launches = 0;
    std::size_t chunks = 0;
    double busy = 0;
    double moving = 0;
    double busy_until = 0;
    double retired = 0;
  };

  double running_seconds(Range chunks, unsigned servers) const;
  void learn_move(double chunks, double seconds);
  void learn_fixed(Range chunks, double seconds);

  bool device_;
  Offer offer_;
  unsigned servers_ = 1;
  double horizon_ = 0;
  CostProfile profile_;
  double pace_ = 1;           ///< This pass's recent times over the profile's.
  double chunk_cost_ = 0;     ///< While there is no profile.
  bool timed_alone_ = false;  ///< With no move beside it.
  double fixed_ = 0;
  Recent overhead_;
  Sample smallest_;
  Sample largest_;
  Sample moved_;  ///< The older, the less it counts.
  Intervals visited_;
  Tally pass_;
};

}  // namespace coexec::detail
