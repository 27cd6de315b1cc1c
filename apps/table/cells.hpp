// Going back to a file for a column as text, whatever its format. `file` is a table of one file.
#pragma once

#include "apps/table/output_column.hpp"
#include "apps/table/table.hpp"

namespace coexec::table {

/// As a flag would name them. An entry is empty for a column with no name.
std::vector<std::string> column_names(const Table& file);

/// The column that a flag names in a table's first file. It is found in others by its name where
/// both have names, and otherwise by its position in a file of the same width.
class ColumnOf {
 public:
  /// Throws if the first file lacks it.
  ColumnOf(const Table& table, const std::string& word, const Collective& ranks = alone());

  /// Its place, from 0.
  std::optional<std::size_t> find(const Table& file) const;
  /// The same, but it throws if the file lacks it.
  std::size_t operator()(const Table& file) const;
  /// Empty if it has none.
  const std::string& name() const { return name_; }

 private:
  std::string name_;
  std::size_t place_ = 0;
  std::size_t width_ = 0;
};

/// Hears each row that this rank has of the file, dropped or not. An empty cell is a null.
void for_cells(const Runtime& runtime, const Table& file, std::size_t column,
               const std::function<void(std::optional<std::string_view>)>& use);

/// The type that the file gives the column. Text gives none.
std::optional<CellType> declared_type(const Table& file, std::size_t column);

/// Whether it is an int64, written as that would be: 007 is not.
bool is_plain_integer(std::string_view text);

}  // namespace coexec::table
