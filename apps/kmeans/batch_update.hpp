// What one mini-batch does to the centroids (after Sculley, 2010), as docs/definitions.md has it.
#pragma once

#include "apps/kmeans/measured.hpp"

namespace coexec::kmeans {

struct BatchSums {
  double inertia = 0;  ///< Before the move.
  double weight = 0;
  double movement = 0;
};

/// `measured` is of the batch against these centroids. No other rank takes part.
template <Real T>
BatchSums learn(const Dataset<T>& batch, Measured<T> measured, std::span<T> centroids, Seen& seen,
                bool replaces_starved);

}  // namespace coexec::kmeans
