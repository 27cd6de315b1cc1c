// Nearest neighbours on the CPU. Distance and selection are fused: no matrix of distances is made.
#pragma once

#include <coexec/array.hpp>

#include "kernels/neighbours/list.hpp"
#include "kernels/neighbours/scan.hpp"

namespace coexec {

/// Rows, and their quantised copy if there is one.
template <Real T>
struct Points {
  Points slice(Range some) const;

  Rows<T> rows;
  std::size_t first = 0;  ///< The number of the first row.
  const Quantiser<T>* quantiser = nullptr;
  QuantisedRows packed;
};

/// Owns a quantised copy.
template <Real T>
class Packing {
 public:
  /// With no quantiser it holds nothing.
  Packing(const Quantiser<T>* quantiser, Rows<T> rows);

  /// From any thread, for ranges that do not overlap.
  void pack(Range some) const;
  const Points<T>& points() const { return points_; }

 private:
  SharedArray<QuantisedWord> words_;
  SharedArray<std::int32_t> half_norms_;
  Points<T> points_;
};

/// Brings each query's list, an equal part of `lists`, up to date with the base.
template <Real T>
void find_neighbours(Rows<T> queries, const Points<T>& base, std::span<Neighbour<T>> lists);

/// Adds to `counts[query × level_count + level]` the base rows within each squared distance of
/// `levels`, which has one or all. With a quantiser, it may miss those near the edge.
template <Real T>
void count_neighbours(Rows<T> queries, const Points<T>& base, std::span<const T> levels,
                      std::uint32_t* counts);

}  // namespace coexec
