// Decides whether both sides should work at all.
//
// Sides compete for memory bandwidth, power and cores, so two can be slower than one, and rates
// measured while both run cannot show it. Now and then a pass tries another line-up, and the faster
// stays. Trials that are expected to lose, and probes, are paid for from 1% of the time gone by.
#pragma once

#include <array>

#include "runtime/schedule/recent.hpp"

namespace coexec::detail {

enum class Lineup { both, cpu, devices };

/// What the models promise for each line-up: the mean seconds of the passes that are left.
struct Promises {
  double of(Lineup lineup) const { return seconds.at(static_cast<std::size_t>(lineup)); }
  Lineup stronger() const;
  /// With no pass to go by. Sharing must promise a plain gain, since it costs more than is
  /// modelled.
  Lineup best() const;

  std::array<double, 3> seconds{};
  std::array<double, 3> outlay{};  ///< What the first of those passes takes beyond that.
  double passes = 1;
};

class LineupTrials {
 public:
  Lineup choose(const Promises& promises, double chunks);
  /// Whether the last pass had the line-up that stays, and was not its first.
  bool settled() const { return running_ == incumbent_ && tenure_ > 1; }

  /// Of a pass with the line-up that was chosen.
  void judge(double seconds, double chunks);
  /// Of one that moved too much data to be judged. A trial goes on.
  void moved(double seconds, double chunks);
  /// Of a pass that had a probe as well.
  void probed(double seconds, double chunks);
  /// Of every pass.
  void save(double seconds);
  bool can_afford(double seconds) const { return seconds <= savings_; }
  void pay(double seconds) { savings_ -= seconds; }

 private:
  struct Challenger {
    double loss = 0;  ///< By how much it lost its last trial, as a part of a pass.
    unsigned rest = 0;
    unsigned next_rest = 4;
  };

  Lineup incumbent_ = Lineup::both;
  Lineup running_ = Lineup::both;
  Recent seconds_per_chunk_;
  unsigned tenure_ = 0;
  bool confirming_ = false;
  bool under_way_ = false;  ///< The next pass goes on with the trial.
  bool free_ = false;       ///< The trial promised a gain.
  double savings_ = 0;
  std::array<Challenger, 3> challengers_;
};

}  // namespace coexec::detail
