// Fields and lines of delimited text.
#pragma once

#include <array>
#include <charconv>

#include "apps/table/columns.hpp"
#include "apps/table/output_file.hpp"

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

/// Makes the fields of one file. Unless the file says not to, they are guarded as text_field()'s
/// are, and it counts those that were changed.
class Fields {
 public:
  Fields(OutputFile& file, char delimiter) : file_(file), delimiter_(delimiter) {}

  std::string text(std::string_view text) const;
  /// A number stays one.
  std::string cell(std::string_view text) const;
  std::string name(const Column& column) const;

  /// These add the column's fields, each with a delimiter after it.
  void append_names(std::string& line, const OutputColumn& column) const;
  void append_cells(std::string& line, const OutputColumn& column, std::size_t row) const;

 private:
  OutputFile& file_;
  char delimiter_;
};

}  // namespace coexec::table
