// The quantised rows. Each block is packed when the CPU first runs it, so rows that stay
// on a device cost nothing.
#pragma once

#include <bit>

#include <coexec/runtime.hpp>

#include "kernels/common/stored_rows.hpp"
#include "kernels/kmeans/yinyang.hpp"

namespace coexec::kmeans {

template <Real T>
class PackedRows {
 public:
  /// Unless `keep`, rows are packed again each time.
  PackedRows(const Runtime& runtime, StoredRows<T> rows, Quantiser<T> quantiser, bool keep)
      : rows_(rows),
        quantiser_(std::move(quantiser)),
        words_(runtime.allocate<QuantisedWord>(keep ? rows.count * quantiser_.words() : 0)),
        blocks_(keep ? (rows.count + block_rows - 1) / block_rows : 0) {}

  const Quantiser<T>& quantiser() const { return quantiser_; }

  /// The words of `rows`, which start a block. Lists those out of range, counting from the first.
  const QuantisedWord* words(Range rows, std::vector<std::uint32_t>& out_of_range,
                             std::vector<QuantisedWord>& scratch) {
    if (blocks_.empty()) {
      scratch.resize(rows.size() * quantiser_.words());
      pack(rows, scratch.data(), out_of_range);
      return scratch.data();
    }
    for (std::size_t first = rows.begin; first < rows.end; first += block_rows) {
      Block& block = blocks_[first / block_rows];
      if (!block.packed) {
        std::vector<std::uint32_t> found;
        pack({first, std::min(rows_.count, first + block_rows)},
             &words_[first * quantiser_.words()], found);
        for (const std::uint32_t row : found) block.out_of_range |= 1U << row;
        block.packed = true;
      }
      const std::uint32_t wanted = ~0U >> (block_rows - std::min(block_rows, rows.end - first));
      for (std::uint32_t bits = block.out_of_range & wanted; bits != 0; bits &= bits - 1) {
        out_of_range.push_back(static_cast<std::uint32_t>(first - rows.begin) +
                               std::countr_zero(bits));
      }
    }
    return &words_[rows.begin * quantiser_.words()];
  }

 private:
  struct Block {
    std::uint32_t out_of_range = 0;
    bool packed = false;
  };

  void pack(Range rows, QuantisedWord* words, std::vector<std::uint32_t>& out_of_range) const {
    rows_.slice(rows).for_blocks([&](Rows<T> some, std::size_t first) {
      const std::size_t before = out_of_range.size();
      quantiser_.pack(some, words + first * quantiser_.words(), out_of_range);
      for (std::uint32_t& row : std::span(out_of_range).subspan(before)) row += first;
    });
  }

  StoredRows<T> rows_;
  Quantiser<T> quantiser_;
  SharedArray<QuantisedWord> words_;
  std::vector<Block> blocks_;
};

}  // namespace coexec::kmeans
