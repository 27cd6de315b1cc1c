// How rows lie to the centroids that have labelled them, as docs/definitions.md has it.
#pragma once

#include "apps/common/points.hpp"

namespace coexec::kmeans {

template <Real T>
struct Representative {
  std::size_t row = 0;  ///< Among those of all the ranks.
  T distance = 0;
};

template <Real T>
class Proximity {
 public:
  /// The rows and the centroids are as predict() takes them.
  Proximity(const Runtime& runtime, StoredRows<T> rows, Rows<T> centroids, Metric metric);
  Proximity(const Proximity&) = delete;
  Proximity& operator=(const Proximity&) = delete;

  /// Of each row to its own centroid.
  SharedArray<T> distances(std::span<const Label> labels) const;
  /// For each centroid, the `count` nearest rows of any cluster, in order. There must be so many.
  std::vector<Representative<T>> representatives(std::size_t count, Kernel kernel,
                                                 const Collective& ranks) const;

 private:
  const Runtime& runtime_;
  UnitStorage<T> unit_rows_;
  std::vector<T> unit_centroids_;
  StoredRows<T> rows_;
  Rows<T> centroids_;
};

}  // namespace coexec::kmeans
