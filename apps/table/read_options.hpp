// What a user can say about how a file is read, and the limits on any.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "apps/distributed/collective.hpp"

namespace coexec::table {

enum class Precision { automatic, f32, f64 };

/// Far above real use. Beyond them a file is almost surely not what it seems.
constexpr std::size_t most_columns = std::size_t{1} << 20;
constexpr std::size_t longest_line = std::size_t{64} << 20;

struct Column {
  std::string name;        ///< Empty if the file has none.
  std::size_t number = 0;  ///< In the file, from 1.

  /// For messages, which a NUL byte would end: its name in quotes, or else its number.
  std::string label() const {
    std::string text = name.empty() ? std::to_string(number) : '"' + name + '"';
    std::ranges::replace(text, '\0', ' ');
    return text;
  }
};

/// The columns that a model was fitted on.
struct Expected {
  std::vector<Column> columns;
  std::size_t file_columns = 0;
};

struct ReadOptions {
  std::string columns;  ///< These two are lists of names, numbers and ranges.
  std::string ignore;
  std::optional<Expected> expected;  ///< Used where the two lists are empty.
  Precision precision = Precision::automatic;
  bool drop_missing = false;
  std::string if_missing = "Use --drop-missing to skip such rows.";
  std::string label;        ///< A column that is not data.
  bool non_finite = false;  ///< Whether NaN and infinity in text are values.

  // Each is found from the text unless it is given.
  std::optional<bool> header;
  char delimiter = 0;  ///< A space means runs of spaces and tabs.
  char decimal = 0;
  /// Each reads a run of the rows. They agree on the columns and the precision.
  const Collective* ranks = &alone();
};

}  // namespace coexec::table
