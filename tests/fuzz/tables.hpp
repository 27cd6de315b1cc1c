// What the two fuzzers of tables share.
#pragma once

#include <algorithm>
#include <cmath>

#include "apps/table/annotate.hpp"
#include "tests/fuzz/fuzzing.hpp"

namespace coexec::fuzz {

inline const Runtime& one_thread() {
  static const Runtime runtime({.device = "none", .threads = 1});
  return runtime;
}

/// From one byte and, where that asks for a list of columns, the line after it.
inline table::ReadOptions take_read_options(std::string_view& bytes) {
  const unsigned choice = take_choice(bytes);
  table::ReadOptions options{.precision = static_cast<table::Precision>(choice % 4 % 3),
                             .drop_missing = (choice & 4) != 0};
  const bool other = (choice & 8) != 0;
  if (choice >> 5 == 1) options.header = other;
  if (choice >> 5 == 2) options.delimiter = ",;\t "[choice >> 3 & 3];
  if (choice >> 5 == 3) options.decimal = other ? ',' : '.';
  if (choice >> 5 == 4) (other ? options.columns : options.ignore) = take_part(bytes, "\n");
  if (choice >> 5 == 5) options.label = take_part(bytes, "\n");
  if (choice >> 5 == 6) options.id = take_part(bytes, "\n");
  options.keeps_narrow = (choice & 16) != 0;
  return options;
}

/// Every value can be read, and every row named and written again.
inline void require_sound(const table::Table& table, const table::ReadOptions& options) {
  require(table.rows > 0 && table.rows <= table.file_rows && !table.columns.empty());
  const auto finite = table.visit_stored([]<class T>(StoredRows<T> rows) -> std::size_t {
    std::vector<T> scratch;
    return std::ranges::count_if(rows.in(scratch).values(),
                                 [](auto x) { return std::isfinite(x); });
  });
  require(!table.text || finite == table.rows * table.columns.size());
  require(!table.locate(table.rows - 1, 0).empty());
  table::OutputFile nowhere("rows.csv", [](std::string_view /*bytes*/) {});
  const std::vector<Label> labels(table.file_rows);
  std::optional<table::Ids> ids;
  if (!options.id.empty())
    ids.emplace(one_thread(), table, table::ColumnOf(table, options.id), alone());
  table::check_annotation(table, nowhere.path(), alone());
  table::Annotator(table, nowhere.path(), alone())
      .write(nowhere, {table::OutputColumn::of("cluster", labels.data())}, ids);
}

}  // namespace coexec::fuzz
