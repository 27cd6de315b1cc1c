// Which of a file's columns to use.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "apps/table/read_options.hpp"

namespace coexec::table {

/// Positions in the file, from 0.
using Picks = std::vector<std::size_t>;

inline Picks all_columns(std::size_t count) {
  Picks picks(count);
  std::iota(picks.begin(), picks.end(), 0);
  return picks;
}

struct Request {
  Picks picks;
  bool exact = false;    ///< Otherwise the reader may leave out columns of text and row ids.
  bool matched = false;  ///< The picks are those of another file.
};

/// `names` has an entry, perhaps empty, for every column of the file.
Request requested_columns(const std::string& file, std::span<const std::string> names,
                          const ReadOptions& options);

/// The one that a name or a number means, or none.
std::optional<std::size_t> find_column(const std::string& file, std::span<const std::string> names,
                                       const std::string& word);
/// The same, but it throws if there is none.
std::size_t require_column(const std::string& file, std::span<const std::string> names,
                           const std::string& word);

inline std::string plain_name(const Column& column) {
  return column.name.empty() ? "column" + std::to_string(column.number) : column.name;
}

/// `vector[0]` and so on, numbered from `first`.
std::vector<Column> vector_columns(const std::string& vector, std::size_t width, std::size_t first);
/// The vector whose values `columns` start with, and how many those are. 0 if they start with none.
std::pair<std::string, std::size_t> leading_vector(std::span<const Column> columns);

std::vector<Column> describe_columns(std::span<const std::string> names, const Picks& picks);

/// The notice for a vector that is used in place of one of another name.
std::string stands_for(const std::string& file, const std::string& own, const std::string& wanted);

/// Fewer rows than this count up by chance.
constexpr std::size_t fewest_for_an_id = 20;
constexpr const char* as_a_row_id = "a row id: it counts up by one. Name it in --columns to use it";

/// The notice for such columns.
std::string left_out(const std::string& file, std::span<const std::string> names,
                     const Picks& columns, const std::string& why);

/// Such as `"x", "y"` or `1-4, 7`, cut to fit a line.
std::string list_columns(std::span<const Column> columns);

/// A name as a model file holds it: JSON has no place for bytes that are not UTF-8.
std::string as_utf8(const std::string& bytes);

}  // namespace coexec::table
