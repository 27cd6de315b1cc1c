// What a whole text file's columns hold, and what follows from it: which to use, and what is wrong.
#pragma once

#include <array>

#include "apps/table/cell.hpp"
#include "apps/table/columns.hpp"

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
  void include(const ColumnStatistics& other);
  std::size_t numbers() const;

  std::array<std::size_t, Cell::kinds> counts{};
  std::array<std::size_t, Cell::kinds> first_row{};
  double least_offset = std::numeric_limits<double>::infinity();
  double greatest_offset = -std::numeric_limits<double>::infinity();
  Narrowing narrowing;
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

/// Throws at the first cell of the chosen columns that cannot be used.
void check_cells(const TextFile& file, const TableStatistics& statistics, const Picks& picks,
                 const ReadOptions& options);

}  // namespace coexec::table
