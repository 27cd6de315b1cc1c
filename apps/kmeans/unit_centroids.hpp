// The centroids that rows are labelled by under the cosine metric, as docs/definitions.md has it.
#pragma once

#include <cmath>
#include <limits>

#include "apps/common/points.hpp"
#include "kernels/common/float_mode.hpp"

namespace coexec::kmeans {

/// True of all that normalise() gives, apart from zeros.
///
/// Let u be half an epsilon of float64. The sum of d squares there is off by at most d·u of itself,
/// and so is the sum here. The square root and the division are off by u each, and the rounding to
/// T by half an epsilon of T, and squaring doubles those three. That makes ε(T) + (d +
/// 2)·ε(float64). Twice as much covers the terms of higher order, and values that underflow.
template <Real T>
bool has_unit_length(std::span<const T> vector) {
  const double error = std::numeric_limits<T>::epsilon() +
                       (vector.size() + 2.0) * std::numeric_limits<double>::epsilon();
  double squares = 0;
  for (const double x : vector) squares += x * x;
  return std::abs(squares - 1) <= 2 * error;
}

/// Those that a fit is given, which under the cosine metric are always scaled.
template <Real T>
std::vector<T> starting_centroids(Rows<T> given, Metric metric) {
  std::vector<T> start(given.values().begin(), given.values().end());
  for (std::size_t row = 0; metric == Metric::cosine && given.dims > 0 && row < given.count; ++row)
    normalise(given[row], std::span(start).subspan(row * given.dims));
  return start;
}

/// Under the cosine metric, a copy at unit length, kept in `storage`. Those that a fit gave keep
/// their bits: scaling one again could move it, and so change a label at a near-tie.
template <Real T>
Rows<T> unit_centroids(Rows<T> given, Metric metric, std::vector<T>& storage) {
  if (metric != Metric::cosine) return given;
  const StandardFloatMode mode;
  storage.assign(given.values().begin(), given.values().end());
  for (std::size_t row = 0; given.dims > 0 && row < given.count; ++row) {
    if (!has_unit_length(given[row]))
      normalise(given[row], std::span(storage).subspan(row * given.dims));
  }
  return {storage.data(), given.count, given.dims};
}

}  // namespace coexec::kmeans
