// Lists of the rows of a batch.
#pragma once

#include <hwy/base.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/kmeans/batch.hpp"

namespace coexec {

/// For each byte, the positions of its set bits, in 16-bit fields.
inline constexpr auto bit_positions = [] {
  std::array<std::array<std::uint64_t, 2>, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    for (std::uint64_t bit = 0, found = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) == 0) continue;
      table[byte][found / 4] |= bit << (16 * (found % 4));
      ++found;
    }
  }
  return table;
}();

/// Rows of a batch, in order.
class RowList {
 public:
  std::size_t size() const { return size_; }
  std::size_t operator[](std::size_t i) const { return rows_[i]; }
  void clear() { size_ = 0; }

  /// Appends the rows of the block at `first` whose bits are set, with no branch to mispredict.
  HWY_INLINE void append(std::size_t first, std::uint32_t bits) {
    constexpr std::uint64_t each = 0x0001000100010001;
    std::size_t size = size_;
    for (std::size_t part = 0; part < block_rows; part += 8) {
      const unsigned byte = bits >> part & 0xff;
      std::array<std::uint64_t, 2> rows = bit_positions[byte];
      for (std::uint64_t& four : rows) four += (first + part) * each;
      std::memcpy(&rows_[size], rows.data(), sizeof rows);
      size += hwy::PopCount(byte);
    }
    size_ = size;
  }

  /// Repeats the last row for a block beyond the end, so that every tile of the list is whole.
  void pad() {
    if (size_ > 0) std::fill_n(&rows_[size_], block_rows, std::uint16_t{rows_[size_ - 1]});
  }
  const std::uint16_t* data() const { return rows_.data(); }

 private:
  std::array<std::uint16_t, batch_rows + block_rows> rows_;
  std::size_t size_ = 0;
};

struct AllRows {
  std::size_t count;
  std::size_t size() const { return count; }
  std::size_t operator[](std::size_t i) const { return i; }
};

}  // namespace coexec
