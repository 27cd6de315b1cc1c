// Several files as one table. Among ranks, each file is read whole by one of them.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::table {

/// The rows of several files, one after another. The first decides the columns.
Table read_shards(const Runtime& runtime, std::span<const std::string> given,
                  const ReadOptions& options);

}  // namespace coexec::table
