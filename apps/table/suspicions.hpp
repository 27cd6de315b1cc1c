// Warns of what is read as data, but may not be meant as data.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::table {

/// A column of integers whose name says that it is an id, or the result of an earlier job.
void warn_of_columns(const Runtime& runtime, const Table& table,
                     const std::function<bool(const Column&)>& has_integers);

/// A last row that is the sum of the others, as spreadsheets add.
void warn_of_totals(const Runtime& runtime, const Table& table);

}  // namespace coexec::table
