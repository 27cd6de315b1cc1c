// Writes named columns of several types, as text with a header or as Parquet.
#pragma once

#include "apps/table/output_file.hpp"

namespace coexec::table {

/// Whether the path is of either kind. An empty one is.
bool is_table_format(const std::string& path);
/// Throws unless it is, and this build can write it. `others` are further extensions to suggest.
void check_table_format(const std::string& path, const std::string& others = {});

/// Adds `_new` to each name until it is not among those `taken` or before it.
void make_names_unique(std::span<OutputColumn> columns, const std::vector<std::string>& taken = {});

/// The file's own, which it makes if there is none yet.
ParquetWriter& parquet_of(OutputFile& file);

class TableWriter {
 public:
  explicit TableWriter(OutputFile& file) : file_(file) {}

  /// Each call has the same columns. There must be one, even if it has no rows.
  void append(std::vector<OutputColumn> columns, std::size_t rows);
  void finish();

 private:
  OutputFile& file_;
  bool begun_ = false;
};

inline void write_table(OutputFile& file, std::vector<OutputColumn> columns, std::size_t rows) {
  TableWriter writer(file);
  writer.append(std::move(columns), rows);
  writer.finish();
}

}  // namespace coexec::table
