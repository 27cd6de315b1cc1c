// The means of rows that have been labelled, for describing clusters.
#pragma once

#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

/// Of clusters 0 to k - 2, and then of all the others together. Each is exact and rounded once, or
/// NaN if its rows have no weight. Every rank calls it.
template <Real T>
std::vector<T> cluster_means(const Dataset<T>& data, std::span<const Label> labels, std::size_t k);

}  // namespace coexec::kmeans
