// A single column that is not read as rows of floats: values to sort.
#pragma once

#include <variant>

#include "apps/table/table.hpp"

namespace coexec::table {

/// One column, or one row, of numbers. Integers never pass through floats.
struct Series {
  template <class... T>
  using AnyOf = std::variant<std::span<const T>...>;
  using Values = AnyOf<float, double, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t>;

  Table table;  ///< Its own values may be absent.
  Values values;
  std::shared_ptr<const void> owner;
};

/// From files and folders, as read_shards() is.
Series read_series(const Runtime& runtime, std::span<const std::string> given, ReadOptions options);
Series series_of(const Table& table);

}  // namespace coexec::table
