#include "apps/table/write.hpp"

#include <algorithm>

#include "apps/table/cell.hpp"
#include "apps/table/columns.hpp"
#include "apps/table/table_writer.hpp"
#include "apps/table/text_output.hpp"

namespace coexec::table {
namespace {

template <class T>
std::string_view raw(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// Named columns stay apart. The values of a vector, or columns with no names, make one of lists.
template <class T>
void write_parquet(OutputFile& file, Rows<T> rows, std::span<const Column> columns,
                   const Layout& layout) {
  std::vector<OutputColumn> all;
  if (std::ranges::all_of(columns, &std::string::empty, &Column::name)) {
    all.push_back(layout.flat ? OutputColumn::of(layout.name, rows.data)
                              : OutputColumn::of_lists(layout.name, rows.data, rows.dims));
    columns = {};
  }
  for (std::size_t j = 0; j < columns.size(); j += all.back().width) {
    const auto [vector, width] = leading_vector(columns.subspan(j));
    all.push_back(width > 0 && !layout.flat
                      ? OutputColumn::of_lists(vector, rows.data + j, width)
                      : OutputColumn::of(plain_name(columns[j]), rows.data + j));
  }
  for (OutputColumn& column : all) {
    column.stride = rows.dims;
    column.nan_is_null = false;
  }
  write_table(file, all, rows.count);
}

/// These formats hold 32-bit values.
template <class T>
void write_counted(OutputFile& file, Rows<T> rows, bool count_each_row) {
  const std::size_t count = rows.count + file.rows_to_follow;
  if (count > std::numeric_limits<std::int32_t>::max()) {
    throw Error(file.path() + ": this format cannot count so many rows. Use .npy.");
  }
  const std::array shape{static_cast<std::int32_t>(count), static_cast<std::int32_t>(rows.dims)};
  if (!count_each_row && file.has_header()) file.write(raw<std::int32_t>(shape));
  for (std::size_t row = 0; row < rows.count; ++row) {
    if (count_each_row) file.write(raw<std::int32_t>({&shape[1], 1}));
    file.write(raw(rows[row]));
  }
}

}  // namespace

template <class T>
std::string npy_header(std::size_t rows, std::optional<std::size_t> dims) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t prefix = 10;
  std::string header = std::string("{'descr': '<") +
                       (Real<T>               ? "f"
                        : std::is_signed_v<T> ? "i"
                                              : "u") +
                       std::to_string(sizeof(T)) + "', 'fortran_order': False, 'shape': (" +
                       std::to_string(rows) + (dims ? ", " + std::to_string(*dims) : ",") + "), }";
  header.append(alignment - (prefix + header.size()) % alignment, ' ').back() = '\n';
  const auto length = static_cast<std::uint16_t>(header.size());
  return std::string("\x93NUMPY\x01\x00", 8).append(raw<std::uint16_t>({&length, 1})) + header;
}

template <class T>
void check_format(const std::string& path) {
  if (is_table_format(path)) return check_table_format(path);
  std::vector<std::string> binary{".npy"};
  if (std::same_as<T, float>) binary.insert(binary.end(), {".fvecs", ".fbin", ".bin"});
  if (std::same_as<T, Label>) binary.insert(binary.end(), {".ivecs", ".ibin"});
  if (std::ranges::count(binary, extension_of(path)) > 0) return;
  std::string known = ".csv, .tsv, .txt, .parquet";
  for (const std::string& extension : binary) known += ", " + extension;
  throw Error("cannot write " + path + ": for " + std::to_string(8 * sizeof(T)) +
              (Real<T> ? "-bit floats" : "-bit integers") + " the extension must be one of " +
              known);
}

template <class T>
void write_rows(OutputFile& file, Rows<T> rows, std::span<const Column> columns,
                const Layout& layout) {
  check_format<T>(file.path());
  const std::string extension = extension_of(file.path());
  const char delimiter = delimiter_for(file.path());
  if (extension == ".parquet") return write_parquet(file, rows, columns, layout);
  if (extension == ".npy") {
    const std::size_t count = rows.count + file.rows_to_follow;
    if (file.has_header())
      file.write(npy_header<T>(count, layout.flat ? std::nullopt : std::optional(rows.dims)));
    return file.write(raw(rows.values()));
  }
  if (delimiter == 0) return write_counted(file, rows, extension.ends_with("vecs"));

  std::string text;
  if (!std::ranges::all_of(columns, &std::string::empty, &Column::name) &&
      leading_vector(columns).second < columns.size()) {
    for (const Column& column : columns) text += Fields(file, delimiter).name(column) + delimiter;
    end_line(file, text);
  }
  for (std::size_t row = 0; row < rows.count; ++row) {
    for (const T value : rows[row]) {
      append_number(text, value);
      text += delimiter;
    }
    end_line(file, text);
  }
  file.write(text);
}

void write_words(OutputFile& file, std::span<const std::string> words,
                 std::span<const Label> picks) {
  std::vector<std::string> fields;
  for (const std::string& word : words) {
    const bool plain = classify(word).numeric() && word.find(',') == std::string::npos;
    fields.push_back(plain ? word : Fields(file, ',').text(word));
  }
  std::string text;
  for (const Label pick : picks)
    end_line(file, text += (pick == no_label ? "" : fields[pick]) + '\n');
  file.write(text);
}

template std::string npy_header<double>(std::size_t, std::optional<std::size_t>);
template void check_format<float>(const std::string&);
template void write_rows(OutputFile&, Rows<float>, std::span<const Column>, const Layout&);
template void check_format<double>(const std::string&);
template void write_rows(OutputFile&, Rows<double>, std::span<const Column>, const Layout&);
template void check_format<std::int32_t>(const std::string&);
template void write_rows(OutputFile&, Rows<std::int32_t>, std::span<const Column>, const Layout&);
template void check_format<std::uint32_t>(const std::string&);
template void write_rows(OutputFile&, Rows<std::uint32_t>, std::span<const Column>, const Layout&);
template void check_format<std::int64_t>(const std::string&);
template void write_rows(OutputFile&, Rows<std::int64_t>, std::span<const Column>, const Layout&);
template void check_format<std::uint64_t>(const std::string&);
template void write_rows(OutputFile&, Rows<std::uint64_t>, std::span<const Column>, const Layout&);

}  // namespace coexec::table
