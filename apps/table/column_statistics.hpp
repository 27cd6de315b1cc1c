// What a whole text file's columns hold, and what follows from it: which to use.
#pragma once

#include <array>

#include "apps/table/cell.hpp"
#include "apps/table/columns.hpp"
#include "apps/table/narrowing.hpp"

namespace coexec::table {

struct TextFile;

struct ColumnStatistics {
  static constexpr std::size_t never = std::numeric_limits<std::size_t>::max();

  ColumnStatistics() { first_row.fill(never); }

  void count(Cell::Kind kind, Range rows) {
    counts[kind] += rows.size();
    first_row[kind] = std::min(first_row[kind], rows.begin);
  }
  /// For a column that might number the rows.
  void count_offset(double value, std::size_t row) {
    least_offset = std::min(least_offset, value - static_cast<double>(row));
    greatest_offset = std::max(greatest_offset, value - static_cast<double>(row));
  }
  void count_unit(std::uint32_t unit, std::size_t row);
  void include(const ColumnStatistics& other);
  std::size_t numbers() const;

  std::array<std::size_t, Cell::kinds> counts{};
  std::array<std::size_t, Cell::kinds> first_row{};
  double least_offset = std::numeric_limits<double>::infinity();
  double greatest_offset = -std::numeric_limits<double>::infinity();
  Narrowing narrowing;

  struct Unit {
    std::uint32_t unit = 0;
    std::size_t row = never;
  };
  std::array<Unit, 2> units;  ///< The first, and the first that differs from it.
  std::size_t with_unit = 0;
};

/// One for each column of the file.
using TableStatistics = std::vector<ColumnStatistics>;

struct Verdict {
  Picks picks;
  std::vector<std::string> notices;
};

/// Leaves out columns of text, empty ones and a row id, where the request allows it.
Verdict choose_columns(const TextFile& file, const TableStatistics& statistics,
                       const Request& request);

}  // namespace coexec::table
