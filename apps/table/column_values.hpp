// A single column that is not read as rows of floats: values to sort.
#pragma once

#include <variant>

#include "apps/table/table.hpp"

namespace coexec::table {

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
