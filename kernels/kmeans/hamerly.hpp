// The bounds that a GPU keeps: Hamerly's ("Making k-means even faster", 2010), as one number a row.
//
// When a row is searched, its centroid is found to be nearer than any other by some margin: the
// lower bound less the upper one. A move of the centroids takes at most its own step and the
// longest other step off that. A centroid's cumulative drift is the running total of those, and a
// row's bound is its margin plus that total as it stood. So the row cannot have moved while its
// bound is above the drift, and skipping it writes nothing. A side that moves a row without a
// margin sets its bound to zero.
#pragma once

#include <coexec/rows.hpp>

namespace coexec {

template <Real T>
class CumulativeDrift {
 public:
  explicit CumulativeDrift(std::size_t k) : totals_(k), steps_(k) {}

  std::span<const T> totals() const { return totals_; }
  /// Before a cold pass.
  void reset(Rows<T> centroids);
  /// Before any other, measure() all the centroids, some at a time from any thread, and
  /// accumulate().
  void measure(Rows<T> centroids, Range some);
  void accumulate();

 private:
  std::vector<T> totals_;
  std::vector<T> steps_;
  std::vector<T> last_;
};

}  // namespace coexec
