// Options::batch: which rows each mini-batch has, and when to stop.
//
// A batch is too small to be worth dividing among ranks. Each gets all of it, and does the same.
#pragma once

#include "apps/kmeans/context.hpp"
#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

/// How many batches follow the first.
struct BatchLimit {
  std::size_t most = 0;
  bool may_settle = false;
};

BatchLimit batch_limit(const Options& options, std::size_t rows);

/// One start, from the snapshot's centroids if it has any. The result has no labelling.
template <Real T>
Result<T> fit_batches(const Dataset<T>& data, std::size_t k, BatchLimit limit,
                      const Options& options, const Context& context, Snapshot snapshot,
                      Random random);

}  // namespace coexec::kmeans
