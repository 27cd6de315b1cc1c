// What a user can say about how a file is read, and the limits on any.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>

#include "apps/distributed/collective.hpp"

namespace coexec::table {

enum class Precision { automatic, f32, f64 };

/// Far above real use. Beyond them a file is almost surely not what it seems.
constexpr std::size_t most_columns = std::size_t{1} << 20;
constexpr std::size_t longest_line = std::size_t{64} << 20;

struct Column {
  std::string name;  ///< Empty if the file has none. A vector's values are `name[0]` and so on.
  std::size_t number =
      0;  ///< In the file, from 1. A vector that is used counts for all its values.
  bool in_vector = false;  ///< A file may also give plain columns such names.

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
  bool chosen = false;  ///< Whether the user has just named them, so that no others will do.
};

/// A table's size, for reckoning with memory.
struct Shape {
  double row_bytes() const { return dims * value_bytes; }

  double rows = 0;
  double dims = 0;
  double value_bytes = sizeof(double);
};

struct ReadOptions {
  std::string columns;  ///< These two are lists of names, numbers and ranges.
  std::string ignore;
  std::optional<Expected> expected;  ///< Used where the two lists are empty.
  bool shard = false;                ///< One of several, which may turn out to have no whole row.
  bool on_one_worker = false;        ///< The others are reading other shards.
  bool later_shard = false;          ///< `expected` is then of the first.
  Precision precision = Precision::automatic;
  bool drop_missing = false;
  std::string if_missing = "Use --drop-missing to skip such rows.";
  std::string label;          ///< A column that is not data.
  std::string id;             ///< Another, unless `columns` names it. A file may lack this one.
  std::string weights;        ///< Likewise.
  bool keeps_cells = false;   ///< Whether a column will be read as text, apart from those two.
  bool keeps_narrow = false;  ///< Whether the job can take 16-bit floats as they are.
  bool non_finite = false;    ///< Whether NaN and infinity in text are values.

  // Each is found from the text unless it is given.
  std::optional<bool> header;
  char delimiter = 0;  ///< A space means runs of spaces and tabs.
  char decimal = 0;
  std::optional<bool> quotes;  ///< Whether one that starts a field protects what follows.
  bool comments = false;       ///< Whether every line that starts with # is one.
  /// Each reads a run of the rows. They agree on the columns and the precision.
  const Collective* ranks = &alone();
  /// Hears the most that this rank's table can be, before any values are read.
  std::function<void(Shape)> on_shape;

  void announce(std::size_t rows, std::size_t dims, bool narrow) const {
    if (on_shape)
      on_shape({static_cast<double>(rows), static_cast<double>(dims), narrow ? 4.0 : 8.0});
  }
};

}  // namespace coexec::table
