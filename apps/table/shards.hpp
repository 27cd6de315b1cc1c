// Several files as one table. Among ranks, each file is read whole by one of them.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::table {

/// The files that some paths and folders stand for.
struct Shards {
  Shards(const Runtime& runtime, std::span<const std::string> given, const ReadOptions& options);

  /// Names the table, and lists its files. `rows` are those of each of `paths`.
  void describe(const Runtime& runtime, Table& table, std::span<const std::size_t> rows) const;

  std::string name;
  std::vector<std::string> all;
  std::vector<std::string> paths;  ///< Those that have rows, or else the first.
};

/// The rows of several files or folders, one after another. The first decides the columns.
Table read_shards(const Runtime& runtime, std::span<const std::string> given,
                  const ReadOptions& options);

/// Counts the rows of a table's shards, and notes which were kept.
void join_rows(const Runtime& runtime, Table& table);

}  // namespace coexec::table
