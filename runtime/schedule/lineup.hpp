// Decides whether both sides should work at all.
//
// Sides compete for memory bandwidth, power and cores, so two can be slower than one, and rates
// measured while both run cannot show it. Now and then a pass tries another line-up, paid for from
// a small part of the time that has gone by, and the faster stays.
#pragma once

#include <array>
#include <functional>

#include "runtime/schedule/recent.hpp"

namespace coexec::detail {

enum class Lineup { both, cpu, devices };

class LineupTrials {
 public:
  /// `predict` gives the seconds that the models promise for a line-up.
  Lineup choose(const std::function<double(Lineup)>& predict, double chunks);
  void learn(double seconds, double chunks);
  /// Pays for a probe, if enough has been saved.
  bool afford(double seconds);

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
  double savings_ = 0;
  std::array<Challenger, 3> challengers_;
};

}  // namespace coexec::detail
