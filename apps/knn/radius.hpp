// Every pair of rows within a radius. The result is defined to the bit (docs/definitions.md).
#pragma once

#include <coexec/runtime.hpp>

#include "kernels/distance/list.hpp"

namespace coexec::knn {

struct RadiusOptions {
  double radius = 0;
  Metric metric = Metric::euclidean;
  Kernel kernel = Kernel::automatic;
  std::optional<double> similarity;  ///< The least, in place of the radius.
};

/// The cosine of two rows at unit length, as it is reported.
template <Real T>
T similarity_of(T squared) {
  return std::max<T>(-1, 1 - squared / 2);
}

/// Hears each query in turn, with its matches in order of row. Their distances are squared.
template <Real T>
using TakeMatches = std::function<void(std::size_t query, std::span<const Neighbour<T>> matches)>;

/// With no queries, each row is searched against the later ones. Memory does not grow with the
/// number of pairs.
template <Real T>
void search_radius(const Runtime& runtime, Rows<T> base, const std::optional<Rows<T>>& queries,
                   const RadiusOptions& options, const TakeMatches<T>& take);

}  // namespace coexec::knn
