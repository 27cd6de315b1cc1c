// Which of a file's columns to use, and in what precision.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "apps/table/table.hpp"

namespace coexec::table {

/// Positions in the file, from 0.
using Picks = std::vector<std::size_t>;

struct Request {
  Picks picks;
  bool exact = false;    ///< Otherwise the reader may leave out columns of text and row ids.
  bool matched = false;  ///< The picks are those of another file.
  std::optional<std::size_t> label;
};

/// `names` has an entry, perhaps empty, for every column of the file.
Request requested_columns(const std::string& file, std::span<const std::string> names,
                          const ReadOptions& options);

std::vector<Column> describe_columns(std::span<const std::string> names, const Picks& picks);

/// Such as `"x", "y"` or `1-4, 7`, cut to fit a line.
std::string list_columns(std::span<const Column> columns);

/// A name as a model file holds it: JSON has no place for bytes that are not UTF-8.
std::string as_utf8(const std::string& bytes);

/// The precision for these columns. Throws if float32 was asked for and cannot reach their values.
Precision settle_precision(const Table& table, std::span<const Narrowing> columns, Precision asked);

}  // namespace coexec::table
