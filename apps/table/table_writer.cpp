#include "apps/table/table_writer.hpp"

#include <set>

#include "apps/common/paging.hpp"
#include "apps/table/source.hpp"
#include "apps/table/text_output.hpp"

namespace coexec::table {
namespace {

const ArrowLibrary& arrow_for(const std::string& path) {
  return arrow_library(path + " would be a Parquet file");
}

}  // namespace

bool is_table_format(const std::string& path) {
  return delimiter_for(path) != 0 || extension_of(path) == ".parquet";
}

void check_table_format(const std::string& path, const std::string& others) {
  if (!is_table_format(path)) {
    throw Error("cannot write " + path + ": the extension must be .csv, .tsv" + others +
                ", .txt or .parquet");
  }
  if (delimiter_for(path) == 0) arrow_for(path);
}

void make_names_unique(std::span<OutputColumn> columns, const std::vector<std::string>& taken) {
  std::set names(taken.begin(), taken.end());
  for (OutputColumn& column : columns) {
    while (!names.insert(column.name).second) column.name += "_new";
  }
}

ParquetWriter& parquet_of(OutputFile& file) {
  if (!file.parquet) {
    file.parquet = arrow_for(file.path())
                       .create(file.path(), file.has_header(),
                               [&file](std::string_view bytes) { file.write(bytes); });
  }
  return *file.parquet;
}

void TableWriter::append(std::vector<OutputColumn> columns, std::size_t rows) {
  make_names_unique(columns);
  const char delimiter = delimiter_for(file_.path());
  if (delimiter == 0) {
    std::size_t row_bytes = 0;
    for (const OutputColumn& column : columns) row_bytes += column.width * (column.text ? 64 : 8);
    for (std::size_t at = 0; at == 0 || at < rows; at += step_of(row_bytes)) {
      parquet_of(file_).append(columns, {at, std::min(rows, at + step_of(row_bytes))});
      if (file_.tend) file_.tend();
    }
    return;
  }
  const Fields fields(file_, delimiter);
  std::string text;
  if (!std::exchange(begun_, true) && file_.has_header()) {
    for (const OutputColumn& column : columns) fields.append_names(text, column);
    end_line(file_, text);
  }
  for (std::size_t row = 0; row < rows; ++row) {
    for (const OutputColumn& column : columns) fields.append_cells(text, column, row);
    end_line(file_, text);
  }
  file_.write(text);
}

void TableWriter::finish() {
  if (file_.rows_to_follow == 0) file_.end_rows();
}

}  // namespace coexec::table
