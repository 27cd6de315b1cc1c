// Options::hierarchical: coarse clusters, clusters within them, and a few iterations in which a row
// sees only the centroids near it. With about √k of each kind, a pass costs √k and not k.
#pragma once

#include "apps/kmeans/context.hpp"
#include "apps/kmeans/stop_rule.hpp"

namespace coexec::kmeans {

std::size_t coarse_count(std::size_t k);

/// One start, which goes on from the snapshot if that has centroids. The result has no labelling.
template <Real T>
Result<T> fit_hierarchy(const Dataset<T>& data, std::size_t k, StopRule<T>& stop_rule,
                        const Options& options, const Context& context, Snapshot snapshot,
                        Random random);

}  // namespace coexec::kmeans
