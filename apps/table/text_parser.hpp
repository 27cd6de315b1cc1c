// Turns the rows of a text file into numbers, in parallel.
#pragma once

#include "apps/table/column_statistics.hpp"
#include "apps/table/table.hpp"

namespace coexec::table {

/// Counts what is in the `surveyed` columns of this rank's rows, and gives the table the `picks`,
/// which are among them, in its precision. Throws at a row with the wrong number of fields.
TableStatistics parse_rows(const Runtime& runtime, const TextFile& file, const Picks& surveyed,
                           const Picks& picks, Table& table);

}  // namespace coexec::table
