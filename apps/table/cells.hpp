// Going back to a file for a column as text, whatever its format. `file` is a table of one file.
#pragma once

#include "apps/table/output_column.hpp"
#include "apps/table/table.hpp"

namespace coexec::table {

/// As a flag would name them. An entry is empty for a column with no name.
std::vector<std::string> column_names(const Table& file);

/// Finds a column's place in a file, from 0, or throws.
using ColumnOf = std::function<std::size_t(const Table& file)>;
ColumnOf column_named(std::string word);

/// Hears each row that this rank has of the file, dropped or not. An empty cell is a null.
void for_cells(const Runtime& runtime, const Table& file, std::size_t column,
               const std::function<void(std::optional<std::string_view>)>& use);

/// The type that the file gives the column. Text gives none.
std::optional<CellType> declared_type(const Table& file, std::size_t column);

/// Whether it is an int64, written as that would be: 007 is not.
bool is_plain_integer(std::string_view text);

}  // namespace coexec::table
