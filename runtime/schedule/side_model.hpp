// What the automatic policy knows of one side: seconds = fixed + chunks × cost.
//
// A device has two costs. A chunk that it has never run is "fresh" and must cross the bus first.
// That is paid once, so it must not be mistaken for the device's speed.
#pragma once

#include "runtime/schedule/intervals.hpp"
#include "runtime/schedule/recent.hpp"

namespace coexec::detail {

class SideModel {
 public:
  explicit SideModel(bool device) : device_(device) {}

  /// `servers` run chunks side by side: the CPU's workers, or 1.
  void begin_pass(unsigned servers, double expected_seconds);
  void started(Range chunks, double now);
  void ran(Range chunks, double seconds);
  void retired(double now) { pass_.retired = now; }
  void learn();

  bool known() const { return cost_ > 0 || fresh_cost_ > 0; }
  bool worked() const { return pass_.launches > 0; }
  unsigned servers() const { return servers_; }
  std::size_t largest_launch() const { return largest_launch_; }

  /// Of a launch.
  double fixed() const { return fixed_; }
  /// Of a pass: waking up, broadcasts, handing in partials.
  double overhead() const { return overhead_.value(); }
  /// Of one chunk on one server.
  double cost() const { return cost_ > 0 ? cost_ : fresh_cost_; }
  /// What one server takes for `chunks`, without the fixed cost.
  double seconds(Range chunks) const;
  /// How many of `chunks` the side could do in a pass of this length.
  double capacity(Range chunks, double pass_seconds) const;
  /// When the side would be done, if `left` remained its own.
  double finish(Range left, double now) const;

 private:
  struct Sample {
    double chunks = 0;
    double seconds = 0;
    bool fresh = false;
  };
  struct Tally {
    std::size_t launches = 0;
    double busy = 0;
    double chunks = 0;   ///< These two leave out launches that were mostly fresh,
    double seconds = 0;  ///< and fixed costs.
    double busy_until = 0;
    double retired = 0;
  };

  double fresh_chunks(Range chunks) const;
  double fresh_cost() const { return std::max(fresh_cost_, cost_); }
  void learn_fixed(const Sample& sample);

  bool device_;
  unsigned servers_ = 1;
  double horizon_ = 0;
  double cost_ = 0;  ///< Starts each pass at `settled_cost_`, and follows the pass's launches.
  double fresh_cost_ = 0;
  double fixed_ = 0;
  Recent settled_cost_;
  Recent overhead_;
  Sample smallest_;
  std::size_t largest_launch_ = 0;
  Intervals visited_;
  Tally pass_;
};

}  // namespace coexec::detail
