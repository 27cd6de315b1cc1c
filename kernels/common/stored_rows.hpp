// Rows as they are kept: in T, or in 16 bits and widened a few at a time as they are needed.
#pragma once

#include <algorithm>
#include <vector>

#include <coexec/rows.hpp>

namespace coexec {

enum class Storage { native, float16, bfloat16 };

/// Exact, in any float mode. `storage` is one of the 16-bit kinds.
void widen(Storage storage, const std::uint16_t* from, std::span<float> to);

template <Real T>
struct StoredRows {
  StoredRows() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  StoredRows(Rows<T> rows) : data(rows.data), count(rows.count), dims(rows.dims) {}
  StoredRows(const void* data, std::size_t count, std::size_t dims, Storage storage)
      : data(data), count(count), dims(dims), storage(storage) {}

  bool narrow() const { return storage != Storage::native; }
  /// Unless they are narrow.
  Rows<T> native() const { return {static_cast<const T*>(data), count, dims}; }
  std::size_t row_bytes() const { return dims * (narrow() ? sizeof(std::uint16_t) : sizeof(T)); }
  std::size_t bytes() const { return count * row_bytes(); }
  /// How many to widen at once, so that they stay in the cache. It fills whole tiles.
  std::size_t block() const { return std::max<std::size_t>(1, 512 / dims) * 32; }

  StoredRows slice(Range rows) const {
    StoredRows part = *this;
    part.data = static_cast<const std::byte*>(data) + rows.begin * row_bytes();
    part.count = rows.size();
    if (lengths != nullptr) part.lengths += rows.begin;
    return part;
  }

  /// Writes some values, which are numbered from the first row's first.
  void copy_values(Range values, T* out) const;
  void copy_rows(Range rows, T* out) const {
    copy_values({rows.begin * dims, rows.end * dims}, out);
  }
  void copy_row(std::size_t row, T* out) const { copy_rows({row, row + 1}, out); }
  /// All of them: where they lie, or else in `scratch`.
  Rows<T> in(std::vector<T>& scratch) const {
    if (!narrow()) return native();
    scratch.resize(count * dims);
    copy_rows({0, count}, scratch.data());
    return {scratch.data(), count, dims};
  }
  /// Calls `use(some rows, the number of their first)` until it has seen all.
  template <class Use>
  void for_blocks(Use use) const {
    if (!narrow()) return (void)use(native(), 0);
    std::vector<T> scratch;
    for (std::size_t first = 0; first < count; first += block())
      use(slice({first, std::min(count, first + block())}).in(scratch), first);
  }

  const void* data = nullptr;
  std::size_t count = 0;
  std::size_t dims = 0;
  Storage storage = Storage::native;
  // Narrow rows are scaled as they are widened, with the roundings of docs/definitions.md.
  const double* means = nullptr;  ///< With the next, for each column, or null.
  const double* scales = nullptr;
  const double* lengths = nullptr;  ///< What then divides each row, or null.
};

}  // namespace coexec
