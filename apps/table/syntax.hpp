// How a text is cut into records and fields.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace coexec::table {

constexpr auto npos = std::string_view::npos;

/// A delimiter that stands for any run of spaces and tabs.
constexpr char spaces = ' ';

/// What a quote at the start of a field means.
enum class Quoting : std::uint8_t {
  none,
  within_lines,  ///< One that its line does not close is only a character.
  unless_rows,   ///< The field runs on to later lines, unless they are rows as they stand.
  across_lines,
  literals,  ///< As in Python and ARFF: either quote, backslashes, and brackets that nest.
};

/// What a column's cells are, in the first rows.
enum class Content : std::uint8_t {
  text,
  numbers,
  lists,  ///< Only in a table that has no columns of numbers.
};

struct Syntax {
  char delimiter = ',';
  char newline = '\n';
  Quoting quoting = Quoting::across_lines;
  /// Every line that starts with this is one. If it is 0, those that start with "# " are, unless
  /// they have the table's shape.
  char comment = 0;
  bool enclosed = false;       ///< Rows are in brackets.
  bool padded = false;         ///< They have a space after a delimiter.
  std::vector<Content> shape;  ///< Of a row, once that is known.
};

struct Record {
  std::string_view text;
  std::size_t line = 0;
  bool stray_quote = false;  ///< Its quotes are then only characters.
};

inline bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r'; }

inline std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace coexec::table
