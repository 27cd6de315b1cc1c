// The filter's copy of the data: centred, scaled, and rounded to 16-bit integers.
//
// Distances between quantised points are exact integers, so the filter's whole error is what
// rounding moved each point, and the triangle inequality bounds that. The same copy serves float32
// and float64, at a half or a quarter of their size.
#pragma once

#include "kernels/scorers/cpu/bulk.hpp"

namespace coexec {

/// Two coordinates. A row with an odd number ends in a zero.
using QuantisedWord = std::int32_t;

/// In steps. No rounded point is farther from the centre, so half a squared distance fits 31 bits.
constexpr std::int32_t quantiser_reach = 32700;

template <Real T>
class Quantiser {
 public:
  /// None if the rows are all alike, or too wide or too tiny for the filter to decide anything.
  static std::optional<Quantiser> fit(const Bulk<T>& bulk);

  /// Quantiser units in one of the data's.
  T scale() const { return scale_; }
  std::size_t words() const { return (centre_.size() + 1) / 2; }

  /// Writes each row's words. One that lies outside the quantiser's ball gets zeros, and its
  /// position in `rows` is appended to `out_of_range`.
  void pack(Rows<T> rows, QuantisedWord* words, std::vector<std::uint32_t>& out_of_range) const;
  /// A base row's position in steps, not rounded. One out of range, for which this returns true, is
  /// drawn in to the ball, which brings it no farther from any point inside.
  bool place(std::span<const T> base_row, std::span<float> position) const;

  /// In steps, the most by which the distance between the rounded positions of a row and
  /// a base row, both in range, can differ from the square root of their defined distance.
  float slack() const { return slack_; }

 private:
  std::vector<T> centre_;
  T scale_ = 0;
  T radius_ = 0;
  float slack_ = 0;
};

}  // namespace coexec
