// The column that --id-column names, which outputs carry beside rows' numbers.
#pragma once

#include "apps/table/cells.hpp"

namespace coexec::table {

class Ids {
 public:
  /// Of this rank's rows of the files, dropped or not.
  Ids(const Runtime& runtime, const Table& table, const ColumnOf& column_of,
      const Collective& ranks);

  CellText operator[](std::size_t file_row) const;

  /// One for each row, under the column's own name. These refer to this object.
  OutputColumn column() const;
  /// The ids of the rows that `rows` holds, in its shape. A negative row has a null.
  OutputColumn of(std::string name, const OutputColumn& rows) const;
  /// The same for a few rows that are numbered across the ranks, all of which must call it.
  OutputColumn fetch(std::span<const std::int64_t> rows, const Collective& ranks) const;

  const std::string& name() const { return name_; }

 private:
  void append(std::optional<std::string_view> id);

  Runtime runtime_;
  std::string name_;
  CellType type_ = CellType::text;
  SharedArray<char> text_;
  /// Twice where each row's id ends, plus 1 for a null.
  SharedArray<std::size_t> ends_;
  std::size_t rows_ = 0;
  bool paged_ = false;
};

}  // namespace coexec::table
