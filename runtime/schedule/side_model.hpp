// What the automatic policy knows of one side: seconds = fixed + the cost of the chunks.
//
// A chunk that a device has never run is "fresh", and must cross the bus first. That is paid once,
// so it is kept apart from the device's speed.
#pragma once

#include "runtime/base/intervals.hpp"
#include "runtime/schedule/cost_profile.hpp"

namespace coexec::detail {

class SideModel {
 public:
  explicit SideModel(bool device) : device_(device) {}

  void cover(std::size_t chunks) { profile_.cover(chunks); }
  /// `servers` run chunks side by side: the CPU's workers, or 1.
  void begin_pass(unsigned servers, double expected_seconds);
  void started(Range chunks, double now);
  void ran(Range chunks, double seconds);
  void retired(double now) { pass_.retired = now; }
  /// The CPU learns first.
  void learn(const SideModel& cpu);

  bool known() const { return fresh_cost_ > 0 || profile_.known(); }
  /// Whether it has timed these chunks in an earlier pass, or most of them.
  bool familiar(Range chunks) const;
  std::size_t chunks_done() const { return pass_.chunks; }
  unsigned servers() const { return servers_; }

  /// Of a launch.
  double fixed() const { return fixed_; }
  /// What one server takes for `chunks`, without the fixed cost.
  double seconds(Range chunks) const;
  /// What the side takes for them in one go.
  double launch_seconds(Range chunks) const;
  /// The same, with the cost of taking part in a pass: waking up, broadcasts, handing in partials.
  double pass_seconds(Range chunks) const;
  /// When the side would be done, if `left` remained its own.
  double finish(Range left, double now) const;
  /// The largest launch that the timings so far vouch for, if it may last this long.
  std::size_t trusted_launch(double seconds) const;

 private:
  struct Sample {
    double chunks = 0;
    double seconds = 0;
    bool fresh = false;
  };
  struct Tally {
    std::size_t launches = 0;
    std::size_t chunks = 0;
    double busy = 0;
    double busy_until = 0;
    double retired = 0;
  };

  double fresh_chunks(Range chunks) const;
  void learn_fixed(Range chunks, double seconds);

  bool device_;
  unsigned servers_ = 1;
  double horizon_ = 0;
  CostProfile profile_;
  double pace_ = 1;        ///< This pass's recent times over the profile's.
  double fresh_cost_ = 0;  ///< Of a fresh chunk, or of any while there is no profile.
  double fixed_ = 0;
  Recent overhead_;
  Sample smallest_;
  Sample largest_;
  Intervals visited_;
  Tally pass_;
};

}  // namespace coexec::detail
