// What is wrong with the cells of the columns that are to be used, and what their marks mean.
#pragma once

#include "apps/table/column_statistics.hpp"

namespace coexec::table {

constexpr const char* cut_short =
    "stands for values that were not printed. Save the whole array, as with numpy.save.";

/// Throws at the first cell that cannot be used, or that has two readings. Returns the decimal mark
/// where the other groups thousands, and otherwise 0.
char check_cells(const TextFile& file, const TableStatistics& statistics, const Picks& picks,
                 const ReadOptions& options);

}  // namespace coexec::table
