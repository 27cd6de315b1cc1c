#include "apps/table/write.hpp"

#include <csv.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include "apps/table/cell.hpp"
#include "apps/table/text_file.hpp"

namespace coexec::table {
namespace {

constexpr std::size_t flush_bytes = std::size_t{256} << 10;

/// 0 for a format that is not text.
char delimiter_for(const std::string& path) {
  static const std::map<std::string, char> delimiters{{".csv", ','}, {".tsv", '\t'}, {".txt", ' '},
                                                      {".dat", ' '}, {".data", ','}, {"", ' '}};
  const auto found = delimiters.find(extension_of(path));
  return found == delimiters.end() ? '\0' : found->second;
}

template <class T>
std::string_view raw(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// The shortest text that reads back as the same value.
template <class T>
void append_number(std::string& text, T value) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

void end_line(OutputFile& file, std::string& text) {
  text.back() = '\n';
  if (text.size() < flush_bytes) return;
  file.write(text);
  text.clear();
}

std::string in_quotes_if_needed(std::string_view text, char delimiter) {
  if (text.find_first_of(std::string{delimiter, '"', '\n', '\r', ',', ';', '\t'}) ==
          std::string_view::npos &&
      !text.starts_with('#') && (delimiter != spaces || !text.empty())) {
    return std::string(text);
  }
  std::string field(2 * text.size() + 2, '\0');
  field.resize(csv_write(field.data(), field.size(), text.data(), text.size()));
  return field;
}

std::string name_field(const Column& column, char delimiter) {
  // In quotes, a line of these reads back as a header.
  if (!column.name.empty() && column.name.find_first_not_of("0123456789") == std::string::npos)
    return '"' + column.name + '"';
  return text_field(column.name.empty() ? "column" + std::to_string(column.number) : column.name,
                    delimiter);
}

template <class T>
void write_npy(OutputFile& file, Rows<T> rows, bool flat) {
  if (!file.has_header()) return file.write(raw(rows.values()));
  constexpr std::size_t alignment = 64;
  constexpr std::size_t prefix = 10;
  std::string header = std::string("{'descr': '<") +
                       (Real<T>               ? "f"
                        : std::is_signed_v<T> ? "i"
                                              : "u") +
                       std::to_string(sizeof(T)) + "', 'fortran_order': False, 'shape': (" +
                       std::to_string(rows.count + file.rows_to_follow) +
                       (flat ? "," : ", " + std::to_string(rows.dims)) + "), }";
  header.append(alignment - (prefix + header.size()) % alignment, ' ').back() = '\n';
  const auto length = static_cast<std::uint16_t>(header.size());
  file.write({"\x93NUMPY\x01\x00", 8});
  file.write(raw<std::uint16_t>({&length, 1}));
  file.write(header);
  file.write(raw(rows.values()));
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

std::string text_field(std::string_view text, char delimiter) {
  const bool formula =
      !text.empty() && std::string_view("=+-@\t\r").find(text[0]) != std::string_view::npos;
  return in_quotes_if_needed((formula ? "'" : "") + std::string(text), delimiter);
}

template <class T>
void check_format(const std::string& path) {
  std::vector<std::string> binary{".npy"};
  if (std::same_as<T, float>) binary.insert(binary.end(), {".fvecs", ".fbin", ".bin"});
  if (std::same_as<T, Label>) binary.insert(binary.end(), {".ivecs", ".ibin"});
  if (delimiter_for(path) != 0 || std::ranges::count(binary, extension_of(path)) > 0) return;
  std::string known = ".csv, .tsv, .txt";
  for (const std::string& extension : binary) known += ", " + extension;
  throw Error("cannot write " + path + ": for " + std::to_string(8 * sizeof(T)) +
              (Real<T> ? "-bit floats" : "-bit integers") + " the extension must be one of " +
              known);
}

template <class T>
void write_rows(OutputFile& file, Rows<T> rows, std::span<const Column> columns, bool flat) {
  check_format<T>(file.path());
  const std::string extension = extension_of(file.path());
  const char delimiter = delimiter_for(file.path());
  if (extension == ".npy") return write_npy(file, rows, flat);
  if (delimiter == 0) return write_counted(file, rows, extension.ends_with("vecs"));

  std::string text;
  if (!std::ranges::all_of(columns, &std::string::empty, &Column::name)) {
    for (const Column& column : columns) text += name_field(column, delimiter) + delimiter;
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

namespace {

void annotate_one(OutputFile& file, const Table& table, std::span<const Label> labels,
                  bool header) {
  std::vector<Column> columns = table.columns;
  char delimiter = delimiter_for(file.path());
  if (table.text) {
    const Dialect& dialect = table.text->dialect;
    columns.clear();
    for (const std::string& name : dialect.names) columns.push_back({name, columns.size() + 1});
    // Whoever has semicolons has a spreadsheet that expects them.
    if (delimiter == ',' && dialect.delimiter == ';') delimiter = ';';
  }
  std::string heading = "cluster";
  while (std::ranges::count(columns, heading, &Column::name) > 0) heading += "_new";
  std::string text;
  for (const Column& column : columns) text += name_field(column, delimiter) + delimiter;
  text = header ? text + heading + '\n' : "";

  std::size_t row = 0;
  const auto end_row = [&] {
    append_number(text, labels[row++]);
    end_line(file, text += delimiter);
  };
  if (table.text) {
    Splitter splitter(table.text->dialect.delimiter);
    for (const TextFile::Piece& piece : table.text->pieces) {
      table.text->source.tend();
      Records records = table.text->records(piece);
      for (Record record; row < table.file_rows && records.next(record); end_row()) {
        for (const auto field : table.text->fields_again(splitter, record)) {
          const bool number = classify(field).numeric();
          const bool plain = number && field.find(delimiter) == std::string_view::npos;
          text += plain    ? std::string(field)
                  : number ? in_quotes_if_needed(field, delimiter)
                           : text_field(field, delimiter);
          text += delimiter;
        }
      }
    }
  } else {
    table.visit([&](auto rows) {
      for (std::size_t at = 0; at < rows.count; ++at) {
        row = table.file_row(at);
        for (const auto value : rows[at]) {
          append_number(text, value);
          text += delimiter;
        }
        end_row();
      }
    });
  }
  file.write(text);
}

}  // namespace

void write_annotated(OutputFile& file, const Table& table, std::span<const Label> labels) {
  bool header = file.has_header();
  for (const Table& part : table.shards.empty() ? std::span(&table, 1) : table.shards) {
    annotate_one(file, part, labels, std::exchange(header, false));
    labels = labels.subspan(part.file_rows);
  }
}

void write_words(OutputFile& file, std::span<const std::string> words,
                 std::span<const Label> picks) {
  std::vector<std::string> fields;
  for (const std::string& word : words) {
    const bool plain = classify(word).numeric() && word.find(',') == std::string::npos;
    fields.push_back(plain ? word : text_field(word));
  }
  std::string text;
  for (const Label pick : picks)
    end_line(file, text += (pick == no_label ? "" : fields[pick]) + '\n');
  file.write(text);
}

void check_text_format(const std::string& path) {
  if (delimiter_for(path) == 0) {
    throw Error("cannot write " + path + ": the extension must be .csv, .tsv or .txt");
  }
}

template void check_format<float>(const std::string&);
template void write_rows(OutputFile&, Rows<float>, std::span<const Column>, bool);
template void check_format<double>(const std::string&);
template void write_rows(OutputFile&, Rows<double>, std::span<const Column>, bool);
template void check_format<std::int32_t>(const std::string&);
template void write_rows(OutputFile&, Rows<std::int32_t>, std::span<const Column>, bool);
template void check_format<std::uint32_t>(const std::string&);
template void write_rows(OutputFile&, Rows<std::uint32_t>, std::span<const Column>, bool);
template void check_format<std::int64_t>(const std::string&);
template void write_rows(OutputFile&, Rows<std::int64_t>, std::span<const Column>, bool);
template void check_format<std::uint64_t>(const std::string&);
template void write_rows(OutputFile&, Rows<std::uint64_t>, std::span<const Column>, bool);

}  // namespace coexec::table
