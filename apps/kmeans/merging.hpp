// Fewer centroids from more, where that costs least, as docs/definitions.md has it.
#pragma once

#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

/// Leaves `k`, in their order. There is a weight for each centroid.
template <Real T>
std::vector<T> merge(const Dataset<T>& data, std::vector<T> centroids, std::vector<double> weights,
                     std::size_t k);

}  // namespace coexec::kmeans
