// The quick way to read the usual record.
#pragma once

#include <span>
#include <vector>

#include "apps/table/cell.hpp"

namespace coexec::table {

/// What is known of a table's usual record.
struct PlainRow {
  char delimiter = ',';
  bool points_may_group = true;  ///< If not, any number with a point is of the kind `point`.
  const char* limit = nullptr;   ///< The end of the text that the records are in.
  std::vector<bool> words;       ///< For each column, or empty if none has them.
};

/// Without cutting it into fields first. False unless it has a finite number with no comma, or a
/// word with no quotes, for each of `values`. A point is read as the decimal mark.
bool read_plain_row(std::string_view record, const PlainRow& row, std::span<double> values,
                    std::span<Cell::Kind> kinds);

}  // namespace coexec::table
