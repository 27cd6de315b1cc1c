// One reader serves every command: docs/files.md has its rules.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::table {

/// `path` may be "-". Throws Error, naming the cause. Notices go to the runtime's log.
Table read(const Runtime& runtime, const std::string& path, const ReadOptions& options);
Table read(const Runtime& runtime, const Source& source, const ReadOptions& options);

/// The last step of read(). Throws if no rows are left, and otherwise says how many were left out.
void account_for_rows(const Runtime& runtime, Table& table, const ReadOptions& options);

/// One column of a file that has been read with `keeps_cells`, as numbers, for the same rows of it.
Table read_column(const Runtime& runtime, const Table& file, std::size_t column,
                  ReadOptions options);

}  // namespace coexec::table
