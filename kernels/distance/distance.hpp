// The definition of distance, on vectors: s = 0; for j in order: e = x[j] - c[j]; s = fma(e, e, s).
#pragma once

#include <coexec/rows.hpp>

namespace coexec {

/// Some rows of a matrix: all of them, or those that `picks` lists.
template <class T>
struct Selection {
  Selection(Rows<T> rows) : rows(rows), count(rows.count) {}  // NOLINT(google-explicit-constructor)
  Selection(Rows<T> rows, std::span<const std::uint32_t> picks)
      : rows(rows), picks(picks.data()), count(picks.size()) {}

  const T* operator[](std::size_t i) const {
    return rows.data + (picks != nullptr ? picks[i] : i) * rows.dims;
  }

  Rows<T> rows;
  const std::uint32_t* picks = nullptr;
  std::size_t count = 0;
};

/// Results are indexed by position in the selection.
template <Real T>
struct DistanceKernels {
  /// Each row's nearest base row, ties to the lowest. `distances` may be null.
  void (*nearest)(Selection<T> rows, Rows<T> base, Label* labels, T* distances);
  /// Each row's `keep` nearest, in order, and its distance to the first. `keep` is at most 3, and
  /// at most the base's rows.
  void (*nearest_few)(Selection<T> rows, Rows<T> base, std::size_t keep, Label* labels,
                      T* distances);
  /// Row i's distance to base row c, in `distances[c × rows.count + i]`.
  void (*all_pairs)(Selection<T> rows, Rows<T> base, T* distances);
  /// Row i's distance to base row `labels[i]`.
  void (*paired)(Selection<T> rows, Rows<T> base, const Label* labels, T* distances);
};

/// For the best instruction set that the machine has.
template <Real T>
const DistanceKernels<T>& distance_kernels();

/// Its name.
const char* instruction_set();

}  // namespace coexec
