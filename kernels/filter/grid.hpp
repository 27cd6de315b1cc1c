// The filter's copy of the data: centred, scaled, and rounded to 16-bit integers.
//
// Distances between grid points are exact integers, so the filter's whole error is what rounding to
// the grid moved each point, and the triangle inequality bounds that. The same copy serves float32
// and float64, at a half or a quarter of their size.
#pragma once

#include <optional>
#include <vector>

#include <coexec/rows.hpp>

namespace coexec {

/// Two coordinates. A row with an odd number ends in a zero.
using GridWord = std::int32_t;

template <Real T>
class Grid {
 public:
  /// Fits the bulk of the rows, judging by a sample. None if they are all alike, or too wide or too
  /// tiny for the grid to decide anything.
  static std::optional<Grid> fit(Rows<T> rows);

  /// Grid units in one of the data's.
  T scale() const { return scale_; }
  std::size_t words() const { return (centre_.size() + 1) / 2; }

  /// Writes each row's words. A "wild" row lies outside the grid's ball: it gets zeros, and its
  /// position in `rows` is appended to `wild`.
  void pack(Rows<T> rows, GridWord* words, std::vector<std::uint32_t>& wild) const;
  /// A centroid's position in grid units, not rounded. A wild one, for which this returns true, is
  /// drawn in to the ball, which brings it no farther from any point inside.
  bool place(std::span<const T> centroid, std::span<float> position) const;

  /// In grid units, the most by which the distance between the rounded positions of a tame row and
  /// a tame centroid can differ from the square root of their defined distance.
  float slack() const { return slack_; }

 private:
  std::vector<T> centre_;
  T scale_ = 0;
  T radius_ = 0;
  float slack_ = 0;
};

}  // namespace coexec
