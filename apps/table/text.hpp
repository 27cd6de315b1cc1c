// Delimited text, parsed in parallel.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::table {

Table read_text(const Runtime& runtime, const Source& source, const ReadOptions& options);

}  // namespace coexec::table
