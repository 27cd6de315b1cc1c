// The loops over every value of a sort, on the widest vectors that the machine has.
#pragma once

#include <span>

#include "kernels/sort/record.hpp"

namespace coexec {

/// Cuts a range of records' tops into equal cells, with one more below it and one above.
struct Cells {
  std::uint64_t least = 0;
  unsigned shift = 0;
  std::uint32_t last = 0;  ///< The one above.
};

/// Returns whether some key would not give its value back: that of -0, or of a NaN.
template <class T>
bool make_keys(std::span<const T> values, bool descending, KeyOf<T>* keys);
/// In place, into the bits of values.
template <class T>
void unmake_keys(std::span<KeyOf<T>> keys, bool descending);

template <class Record>
void find_cells(std::span<const Record> records, Cells cells, std::uint32_t* out);

}  // namespace coexec
