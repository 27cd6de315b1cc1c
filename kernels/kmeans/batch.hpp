// The rows that a worker assigns at once, with their labels and bounds.
#pragma once

#include "kernels/kmeans/panel.hpp"

namespace coexec {

/// Bounds are stored in blocks of this many rows: the upper bounds, then each group's lower bounds.
constexpr std::size_t block_rows = 32;
/// The most rows in a batch.
constexpr std::size_t batch_rows = 4096;

/// Rows that start a block. `bounds` has room for whole blocks.
struct Batch {
  const QuantisedWord* words = nullptr;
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

}  // namespace coexec
