// Finds each row's nearest centroid on the quantised copy, skipping what Yinyang bounds rule out
// (Ding, Zhao, Shen, Musuvathi and Mytkowicz, "Yinyang K-Means", 2015). With one group they are
// Hamerly's (2010).
//
// A row keeps an upper bound on the distance to its own centroid and, for each group, a lower bound
// on the distance to the group's other centroids. Both allow for the quantiser's slack, so they
// bound the square root of the defined distance. A group is "open" while its lower bound is not
// above the upper one. A row with no open group has the label that the definition gives.
#pragma once

#include "kernels/kmeans/batch.hpp"

namespace coexec {

struct YinyangKernels {
  /// Sets the labels and bounds. If `warm`, they are those of the last pass, and are used. Lists in
  /// `doubtful` the rows that still have an open group, and returns how many pairs of a row and a
  /// group it computed.
  std::size_t (*assign)(const Panel& panel, const Batch& batch, bool warm,
                        std::vector<std::uint32_t>& doubtful);
  /// Appends the centroids that might be nearest to a doubtful row.
  void (*shortlist)(const Panel& panel, const Batch& batch, std::size_t row,
                    std::vector<Label>& candidates);
};

const YinyangKernels& yinyang_kernels();

}  // namespace coexec
