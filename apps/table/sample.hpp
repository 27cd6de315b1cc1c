// A text's first records, as one syntax would cut them.
#pragma once

#include "apps/table/cell.hpp"
#include "apps/table/records.hpp"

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
  /// Whether the record has the table's fields, and a number among them.
  bool is_row(const SampledRecord& record) const {
    return !record.comment && record.fields.size() == columns && record.numbers > 0;
  }
  /// Whether every record from the first row on has the table's fields.
  bool uniform() const;

  Syntax syntax;
  std::vector<SampledRecord> records;
  /// Comments above the table that have numbers, and may be rows.
  std::vector<SampledRecord> hashed;
  std::size_t columns = 0;  ///< In most of the records that have numbers.
};

/// `text` starts on line `line` of the file called `name`. The sample's syntax gains a shape.
Sample take_sample(const std::string& name, std::string_view text, const Syntax& syntax,
                   std::size_t line = 1);

}  // namespace coexec::table
