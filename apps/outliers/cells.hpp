// The rows, reordered so that those near the same one of a few random rows are together.
#pragma once

#include "apps/common/points.hpp"
#include "kernels/common/random.hpp"
#include "kernels/distance/list.hpp"

namespace coexec::outliers {

using Places = std::vector<std::uint32_t>;

Places shuffle(std::size_t count, Random random);

/// Copies the picked rows to `out`.
template <Real T>
Rows<T> gather_into(const Runtime& runtime, Rows<T> rows, std::span<const std::uint32_t> picks,
                    T* out) {
  gather_paged(runtime, rows, picks, out);
  return {out, picks.size(), rows.dims};
}

template <Real T>
class Cells {
 public:
  Cells(const Runtime& runtime, Rows<T> rows, Kernel kernel, Random random);

  /// By place. Within a cell they are in a random order.
  Rows<T> rows() const { return rows_; }
  /// The row at each place.
  Rows<std::uint32_t> order() const { return {order_.data(), order_.size(), 1}; }
  /// Whether there was too little room to shuffle the rows' numbers.
  bool paged() const { return paged_; }
  std::size_t cell_at(std::size_t place) const {
    return std::ranges::upper_bound(starts_, place) - starts_.begin() - 1;
  }
  /// Runs of places, at most `most` in all: the cell's own, then those of the nearest cells.
  std::vector<Range> surroundings(std::size_t cell, std::size_t most, std::size_t longest) const;

 private:
  /// Returns the centres of the cells.
  std::vector<T> arrange(const Runtime& runtime, Rows<T> rows, Kernel kernel, Random random);

  bool paged_;
  SharedArray<std::uint32_t> order_;
  std::vector<std::size_t> starts_;
  std::vector<Neighbour<T>> nearest_;  ///< For each cell, as many others.
  SharedArray<T> storage_;
  Rows<T> rows_;
};

}  // namespace coexec::outliers
