// The 8-bit centroids, with how far each has moved.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/kmeans/open_slots.hpp"
#include "kernels/scorers/cpu/byte_quantiser.hpp"

namespace coexec {

/// Turns scores into bounds on the true distance, in steps. An upper bound, and a drift, also allow
/// for the definition's error, so a centroid whose lower bound is above it loses by the definition.
struct BoundScale {
  template <Real T>
  explicit BoundScale(const ByteQuantiser<T>& quantiser)
      : relative(quantiser.relative_error()),
        absolute(quantiser.absolute_error()),
        unit(unbounded / std::sqrt(quantiser.widest_score())),
        upper_unit(unit * (1 + relative)),
        slack(1 + 3 * std::sqrt(absolute) * upper_unit) {}

  Bound upper(float score) const {
    return static_cast<Bound>(std::min<float>(unbounded, std::sqrt(score) * upper_unit + slack));
  }

  float relative;
  float absolute;
  float unit;
  float upper_unit;
  float slack;
};

template <Real T>
struct ByteCentroids {
  /// `most_groups` is at least 32.
  ByteCentroids(const ByteQuantiser<T>& quantiser, std::size_t k, std::size_t dims,
                std::size_t most_groups);

  /// For a pass, place() all the centroids, some at a time from any thread, and seal().
  void place(Rows<T> centroids, Range some);
  void seal();
  /// After place(), if there is to be a prefix. Unless `anew`, the last pass had it too.
  void place_prefix(const ByteQuantiser<T>& projection, Range some, bool anew);

  const ByteQuantiser<T>& quantiser;
  BoundScale scale;
  Grouping grouping;
  BytePanel whole;
  std::optional<BytePanel> prefix;
  std::vector<std::uint16_t> group_of;
  std::vector<Bound> drift;  ///< Since the last pass.
  std::vector<Bound> group_drift;

 private:
  SharedArray<T> last_;
  bool placed_ = false;
};

}  // namespace coexec
