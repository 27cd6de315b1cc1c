// Binary tables: .npy, the *vecs family, and files with a header of two 32-bit counts.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::table {

struct Element {
  char kind = 'f';  ///< As in NumPy: f, i or u.
  std::size_t bytes = 4;
  bool swapped = false;
};

/// Where the numbers are. It has been checked against the file's size.
struct BinaryLayout {
  Element element;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t offset = 0;  ///< These three in bytes.
  std::size_t row_step = 0;
  std::size_t column_step = 0;
};

/// A rank's equal part of `count` things.
inline Range part_of(std::size_t count, const Collective& ranks) {
  return {count * ranks.rank() / ranks.size(), count * (ranks.rank() + 1) / ranks.size()};
}

/// None if the file is not in a binary format. Throws if it is, and is damaged.
std::optional<BinaryLayout> binary_layout(const Source& source, const Collective& ranks = alone());

/// Uses the file where it is mapped, if nothing has to change.
Table read_binary(const Runtime& runtime, const Source& source, BinaryLayout layout,
                  const ReadOptions& options);

}  // namespace coexec::table
