// More centroids from fewer, where the error is largest, as docs/definitions.md has it.
#pragma once

#include "apps/kmeans/measured.hpp"

namespace coexec::kmeans {

template <Real T>
struct Children {
  std::vector<T> centroids;
  std::vector<Label> parents;  ///< In order.
};

/// Makes `k` in all.
template <Real T>
Children<T> split(const Dataset<T>& data, Rows<T> parents, Measured<T> measured, std::size_t k,
                  Random random);

/// Writes the point that is `part` of the way, at unit length under the cosine metric. `out` may be
/// `from`.
template <Real T>
void step_towards(std::span<const T> from, std::span<const T> to, double part, Metric metric,
                  std::span<T> out) {
  for (std::size_t j = 0; j < from.size(); ++j)
    out[j] = static_cast<T>(from[j] + (static_cast<double>(to[j]) - from[j]) * part);
  if (metric == Metric::cosine) normalise<T>(out, out);
}

}  // namespace coexec::kmeans
