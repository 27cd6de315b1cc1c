// Finds each row's nearest centroid on the grid, skipping what bounds rule out.
//
// A row keeps an upper bound on the distance to its own centroid and, for each group, a lower bound
// on the distance to the group's other centroids. Both allow for the grid's slack, so they bound
// the square root of the defined distance. A group is "open" while its lower bound is not above
// the upper one. A row with no open group has the label that the definition gives.
#pragma once

#include "kernels/filter/panel.hpp"

namespace coexec {

/// Bounds are stored in blocks of this many rows: the upper bounds, then each group's lower bounds.
constexpr std::size_t block_rows = 32;
/// The most rows in a batch.
constexpr std::size_t batch_rows = 4096;

/// Rows that start a block. `bounds` has room for whole blocks.
struct Batch {
  const GridWord* words = nullptr;
  std::size_t count = 0;
  Bound* bounds = nullptr;
  Label* labels = nullptr;
  std::size_t groups = 0;

  Bound& upper(std::size_t row) const {
    return bounds[row / block_rows * block_rows * (groups + 1) + row % block_rows];
  }
  Bound& lower(std::size_t row, std::size_t group) const {
    return (&upper(row))[(group + 1) * block_rows];
  }
};

struct SieveKernels {
  /// Sets the labels and bounds. If `warm`, they are those of the last pass, and are used. Lists in
  /// `doubtful` the rows that still have an open group, and returns how many pairs of a row and a
  /// group it computed.
  std::size_t (*sift)(const Panel& panel, const Batch& batch, bool warm,
                      std::vector<std::uint32_t>& doubtful);
  /// Appends the centroids that might be nearest to a doubtful row.
  void (*shortlist)(const Panel& panel, const Batch& batch, std::size_t row,
                    std::vector<Label>& candidates);
};

const SieveKernels& sieve_kernels();

}  // namespace coexec
