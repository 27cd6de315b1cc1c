// A text's first records, as one delimiter would cut them.
#pragma once

#include "apps/table/cell.hpp"
#include "apps/table/records.hpp"
#include "apps/table/source.hpp"

namespace coexec::table {

struct SampledRecord {
  Record record;
  bool comment = false;  ///< It starts with #, above the table.
  std::vector<std::string> fields;
  std::vector<Cell> cells;
  std::size_t numbers = 0;
  std::size_t words = 0;
};

struct Sample {
  char delimiter = ',';
  std::vector<SampledRecord> records;
  std::size_t columns = 0;  ///< In most of the records that have numbers.
};

/// Cut by `delimiter`, or if that is 0, by the one that makes the most numbers.
Sample take_sample(const std::string& name, std::string_view text, char newline, char delimiter);

}  // namespace coexec::table
