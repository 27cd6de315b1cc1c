// What a chunk costs one side, by where it lies. Items may differ in cost, and then a single rate
// would misplace the point where two sides meet.
#pragma once

#include <vector>

#include <coexec/types.hpp>

#include "runtime/schedule/recent.hpp"

namespace coexec::detail {

class CostProfile {
 public:
  /// Forgets everything, unless it already covers this many chunks.
  void cover(std::size_t chunks);
  void clear();

  bool known() const { return !before_.empty(); }
  /// As of the last learn().
  double seconds(Range chunks) const { return up_to(chunks.end) - up_to(chunks.begin); }

  void record(Range chunks, double seconds);
  /// Ends a pass. `guide` may be another side's profile, whose shape fills this one's gaps.
  void learn(const CostProfile* guide);

 private:
  struct Bin {
    Recent cost;
    unsigned unvisited_passes = 0;
    double chunks = 0;  ///< These two in this pass.
    double seconds = 0;
  };

  double up_to(std::size_t chunk) const;

  std::size_t width_ = 0;
  std::vector<Bin> bins_;
  std::vector<double> before_;  ///< The cost of all the chunks before each bin.
};

}  // namespace coexec::detail
