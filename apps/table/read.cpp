#include "apps/table/read.hpp"

#include "apps/table/cells.hpp"
#include "apps/table/columnar.hpp"
#include "apps/table/columnar_source.hpp"
#include "apps/table/safetensors.hpp"
#include "apps/table/text.hpp"
#include "apps/table/text_file.hpp"

namespace coexec::table {
namespace {

struct Signature {
  std::string_view start;
  std::string_view message;
};

constexpr std::string_view utf16 = "is UTF-16 text. Save it as UTF-8 (in Excel: \"CSV UTF-8\").";
constexpr std::array<Signature, 13> unreadable{{
    {"PARE\x15", "is an encrypted Parquet file. Save it without encryption."},
    {{"FEA1\0", 5}, "is a Feather file of version 1. Save it as version 2, or as Parquet."},
    {"PK\x03\x04",
     "is a zip archive, such as an Excel workbook or a NumPy .npz. Save the sheet as CSV, or "
     "unzip it."},
    {"\xd0\xcf\x11\xe0", "is an old Excel workbook. Save the sheet as CSV."},
    {"\xff\xfe", utf16},
    {"\xfe\xff", utf16},
    {"version https://git-lfs", "is a Git LFS pointer, not the data. Run `git lfs pull`."},
    {"\x89HDF", "is an HDF5 file, which coexec does not read. Save the array as .npy."},
    {"MATLAB 5.0", "is a MATLAB file, which coexec does not read. Save the array as CSV."},
    {"SQLite format 3", "is an SQLite database. Export the table as CSV."},
    {"BZh91AY&SY", "is compressed with bzip2. Unpack it, or use gzip."},
    {"\xfd\x37zXZ", "is compressed with xz. Unpack it, or use gzip."},
    {"\x28\xb5\x2f\xfd", "is compressed with zstd. Unpack it, or use gzip."},
}};

void refuse_if_not_text(const Source& source) {
  constexpr std::size_t head = 4096;
  for (const auto& [start, message] : unreadable) {
    if (source.bytes.starts_with(start)) throw Error(source.name + " " + std::string(message));
  }
  if (is_columnar_extension(source.extension)) {
    if (source.bytes.substr(0, head).find('\0') != std::string_view::npos ||
        source.bytes.size() < 8)
      throw Error(source.name + " is damaged or cut short: it does not start as a " +
                  source.extension + " file does");
  }
  refuse_nul(source.name, {source.bytes.substr(0, head), 1}, newline_of(source.bytes),
             "Remove it, or use a binary format that coexec knows: Parquet, Arrow, safetensors, "
             ".npy, .fvecs, .ivecs, .bvecs, "
             ".fbin, .u8bin, .i8bin or NU-MineBench .bin.");
}

Table read_rows(const Runtime& runtime, const Source& source, const ReadOptions& options) {
  if (source.bytes.empty()) throw Error(source.name + " is empty");
  if (source.columnar())
    return load_gathered(runtime, gather_columnar(runtime, source, options), options);
  if (const std::optional<BinaryLayout> layout = binary_layout(source, *options.ranks))
    return read_binary(runtime, source, *layout, options);
  if (is_safetensors(source)) return read_safetensors(runtime, source, options);
  refuse_if_not_text(source);
  return read_text(runtime, source, options);
}

}  // namespace

Table read(const Runtime& runtime, const std::string& path, const ReadOptions& options) {
  return read(runtime, open_source(path, &runtime, options.ranks->size() == 1), options);
}

Table read(const Runtime& runtime, const Source& source, const ReadOptions& options) {
  Table table = read_rows(runtime, source, options);
  account_for_rows(runtime, table, options);
  return table;
}

Table read_column(const Runtime& runtime, const Table& file, std::size_t column,
                  ReadOptions options) {
  options.columns = std::to_string(column + 1);
  options.ignore = options.label = options.id = options.weights = {};
  options.expected = {file.columns, file.file_columns};
  options.on_shape = nullptr;
  options.keeps_narrow = false;
  Table table;
  if (file.binary) {
    const BinaryLayout layout = layout_of_column(*file.binary, column);
    table = {.name = file.name,
             .columns = {{column_names(file)[column], column + 1}},
             .first_file_row = file.first_file_row};
    load_values(runtime, file.binary->source, layout, {0}, options, table);
    return table;
  }
  if (file.text && file.text->decimal != 0) options.decimal = file.text->decimal;
  table = read_rows(runtime, file.text ? file.text->source : file.columnar->source(), options);
  if (table.columns.size() == 1) return table;
  throw Error(file.name + ": column " + Column{column_names(file)[column], column + 1}.label() +
              " has several values in a row");
}

void account_for_rows(const Runtime& runtime, Table& table, const ReadOptions& options) {
  const std::size_t rows = options.ranks->place(table.rows).all;
  const std::size_t file_rows = options.ranks->place(table.file_rows).all;
  if (rows == 0 && !options.shard) throw Error(table.name + ": every row has a missing value");
  if (rows < file_rows) {
    runtime.log(Severity::notice, table.name + ": left out " + std::to_string(file_rows - rows) +
                                      " of " + std::to_string(file_rows) +
                                      " rows for missing values");
  }
  table.files = {{table.name, file_rows}};
}

}  // namespace coexec::table
