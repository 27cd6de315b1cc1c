// Rows that have been given to clusters, and exact sums over them on all the ranks.
#pragma once

#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

/// Each row's label, and its distance to that centroid.
template <Real T>
struct Measured {
  std::span<Label> labels;
  std::span<T> distances;
};

/// With the clusters' sizes and the inertia.
template <Real T>
Labelling summarise(const Dataset<T>& data, std::size_t k, SharedArray<Label> labels,
                    std::span<const T> distances);

/// For each cluster.
struct ClusterTotals {
  std::vector<double> sums;       ///< Of weight × value, rounded once.
  std::vector<std::size_t> rows;  ///< That have weight.
};

/// With no `values`, each is 1.
template <Real T>
ClusterTotals total_by_cluster(const Dataset<T>& data, std::size_t k, std::span<const Label> labels,
                               std::span<const T> values);

/// Rows in a chunk, where each worker that takes one keeps something for each of k clusters.
inline std::size_t chunk_by_cluster(std::size_t k) { return std::max(light_chunk(16), 64 * k); }

}  // namespace coexec::kmeans
