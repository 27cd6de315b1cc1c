// Single columns that are not read as rows of floats: labels, and values to sort.
#pragma once

#include <variant>

#include "apps/table/table.hpp"

namespace coexec::table {

/// The text in one column of the file, from 0, for each row of `table`.
std::vector<std::string> read_labels(const Runtime& runtime, const Source& source,
                                     const Table& table, std::size_t column);

/// One column, or one row, of numbers. Integers never pass through floats.
struct Series {
  template <class... T>
  using AnyOf = std::variant<std::span<const T>...>;

  Table table;  ///< Its own values may be absent.
  AnyOf<float, double, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t> values;
  std::shared_ptr<const void> owner;
};

Series read_series(const Runtime& runtime, const std::string& path, ReadOptions options);
Series series_of(const Table& table);

}  // namespace coexec::table
