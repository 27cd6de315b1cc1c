// Fields and lines of delimited text.
#pragma once

#include <array>
#include <charconv>

#include "apps/table/output_file.hpp"
#include "apps/table/read_options.hpp"

namespace coexec::table {

/// 0 for a format that is not text.
char delimiter_for(const std::string& path);

/// The shortest text that reads back as the same value.
template <class T>
void append_number(std::string& text, T value) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

/// Makes the last delimiter a line's end, and writes `text` out if there is much.
void end_line(OutputFile& file, std::string& text);

/// A field that a spreadsheet will show as this text, and never run as a formula.
std::string text_field(std::string_view text, char delimiter = ',');
bool looks_like_a_formula(std::string_view text);
/// The same as text_field(), but a number stays one.
std::string cell_field(std::string_view text, char delimiter);
inline std::string plain_name(const Column& column) {
  return column.name.empty() ? "column" + std::to_string(column.number) : column.name;
}
std::string name_field(const Column& column, char delimiter);

/// These add the column's fields, each with a delimiter after it. The second returns how many
/// looked like formulas.
void append_names(std::string& text, const OutputColumn& column, char delimiter);
std::size_t append_cells(std::string& text, const OutputColumn& column, std::size_t row,
                         char delimiter);

}  // namespace coexec::table
