// Which columns of a Parquet or Arrow file are the data.
#pragma once

#include "apps/table/columnar_source.hpp"

namespace coexec::table {

struct ColumnarChoice {
  /// A field that is used.
  struct Run {
    std::size_t field = 0;
    std::size_t width = 1;
    std::size_t first = 0;  ///< Its place in a row of the table.
  };

  std::vector<Run> runs;
  std::vector<Column> columns;
  std::size_t file_columns = 0;
  Element element;     ///< It holds the values of them all.
  bool named = false;  ///< Whether the user or a model chose them.
};

/// Logs what it leaves out.
ColumnarChoice choose_fields(const Runtime& runtime, const ColumnarSource& file,
                             const ReadOptions& options);

}  // namespace coexec::table
