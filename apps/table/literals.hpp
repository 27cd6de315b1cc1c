// Rows and lists as programs print them: in brackets, with strings in either kind of quote.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace coexec::table {

/// Cuts at the delimiters that are outside quotes and brackets. A field keeps its quotes.
void split_literals(std::string_view text, char delimiter, std::vector<std::string_view>& fields);

/// Adds a field to `text`, without its quotes and backslashes if it is a string.
void append_unquoted(std::string_view field, std::string& text);

/// What is inside a row's brackets, and inside those of a list of all the rows, which may open or
/// close on its line. None if it is not in brackets.
std::optional<std::string_view> inside_brackets(std::string_view line);

/// Up to the first `mark` that is outside quotes.
std::string_view before_comment(std::string_view line, char mark);

/// Whether it is a square bracket and several numbers, with nothing to close it.
bool starts_wrapped_list(std::string_view line);

/// Adds the values of a cell such as `[1, 2]` or `1 2`.
void append_items(std::string_view cell, std::vector<std::string_view>& items);

struct List {
  std::size_t size = 0;
  bool bracketed = false;
  bool real = false;    ///< Not all its numbers are written as integers.
  bool regular = true;  ///< Of a column: nearly all its cells have that size.
};

/// None unless most of the cell's values are numbers.
std::optional<List> as_list(std::string_view cell);

}  // namespace coexec::table
