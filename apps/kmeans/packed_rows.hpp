// The rows on the filter's grid. Each block is packed when the CPU first runs it, so rows that stay
// on a device cost nothing.
#pragma once

#include <bit>

#include <coexec/runtime.hpp>

#include "kernels/filter/sieve.hpp"

namespace coexec::kmeans {

template <Real T>
class PackedRows {
 public:
  /// Unless `keep`, rows are packed again each time.
  PackedRows(const Runtime& runtime, Rows<T> rows, Grid<T> grid, bool keep)
      : rows_(rows),
        grid_(std::move(grid)),
        words_(runtime.allocate<GridWord>(keep ? rows.count * grid_.words() : 0)),
        blocks_(keep ? (rows.count + block_rows - 1) / block_rows : 0) {}

  const Grid<T>& grid() const { return grid_; }

  /// The words of `rows`, which start a block. Lists the wild ones, counting from the first.
  const GridWord* words(Range rows, std::vector<std::uint32_t>& wild,
                        std::vector<GridWord>& scratch) {
    if (blocks_.empty()) {
      scratch.resize(rows.size() * grid_.words());
      grid_.pack(rows_.slice(rows), scratch.data(), wild);
      return scratch.data();
    }
    for (std::size_t first = rows.begin; first < rows.end; first += block_rows) {
      Block& block = blocks_[first / block_rows];
      if (!block.packed) {
        std::vector<std::uint32_t> found;
        grid_.pack(rows_.slice({first, std::min(rows_.count, first + block_rows)}),
                   &words_[first * grid_.words()], found);
        for (const std::uint32_t row : found) block.wild |= 1U << row;
        block.packed = true;
      }
      for (std::uint32_t bits = block.wild; bits != 0; bits &= bits - 1) {
        wild.push_back(static_cast<std::uint32_t>(first - rows.begin) + std::countr_zero(bits));
      }
    }
    return &words_[rows.begin * grid_.words()];
  }

 private:
  struct Block {
    std::uint32_t wild = 0;
    bool packed = false;
  };

  Rows<T> rows_;
  Grid<T> grid_;
  SharedArray<GridWord> words_;
  std::vector<Block> blocks_;
};

}  // namespace coexec::kmeans
