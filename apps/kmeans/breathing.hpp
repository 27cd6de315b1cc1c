// Options::refine, after Fritzke's breathing k-means (2020): add centroids where the error is
// largest, take as many away where they matter least, and keep what lowers the inertia.
#pragma once

#include "apps/kmeans/context.hpp"
#include "apps/kmeans/stop_rule.hpp"

namespace coexec::kmeans {

/// `best` is the best fit so far. Goes on from the snapshot, if that is past the starts.
template <Real T>
Result<T> refine(Dataset<T>& data, Result<T> best, StopRule<T>& stop_rule, const Options& options,
                 const Context& context, Snapshot snapshot);

}  // namespace coexec::kmeans
