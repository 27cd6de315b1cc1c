// Several files as one table. Among ranks, each file is read whole by one of them.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::table {

/// The rows of several files or folders, one after another. The first decides the columns.
Table read_shards(const Runtime& runtime, std::span<const std::string> given,
                  const ReadOptions& options);

/// Counts the rows of a table's shards, and notes which were kept.
void join_rows(const Runtime& runtime, Table& table);

}  // namespace coexec::table
