// A file of numbers, read into rows.
#pragma once

#include <optional>

#include <coexec/runtime.hpp>

#include <coexec/rows.hpp>
#include "apps/table/narrowing.hpp"
#include "apps/table/read_options.hpp"
#include "apps/table/source.hpp"

namespace coexec::table {

/// A binary file's header counts no rows.
struct NoRows : Error {
  using Error::Error;
};

struct TextFile;

struct Table {
  template <Real T>
  Rows<T> view() const {
    return {static_cast<const T*>(values.get()), rows, columns.size()};
  }
  /// Calls `use` with the rows, as float or double.
  template <class Use>
  decltype(auto) visit(Use&& use) const {
    return precision == Precision::f32 ? use(view<float>()) : use(view<double>());
  }

  std::size_t file_row(std::size_t row) const { return kept.size() == 0 ? row : kept[row]; }
  Shape shape() const {
    return {static_cast<double>(rows), static_cast<double>(columns.size()),
            precision == Precision::f32 ? 4.0 : 8.0};
  }
  /// Such as `sales.csv line 14, column "price"`.
  std::string locate(std::optional<std::size_t> row, std::optional<std::size_t> column) const;

  std::string name;
  std::size_t rows = 0;
  std::vector<Column> columns;
  Precision precision = Precision::f32;
  std::shared_ptr<const void> values;

  std::size_t file_rows = 0;
  std::size_t file_columns = 0;
  std::optional<std::size_t> label_column;  ///< In the file, from 0.
  SharedArray<std::size_t> kept;            ///< Each row's place in the file, if any were dropped.
  std::shared_ptr<const TextFile> text;     ///< Null for a binary file.
  std::size_t first_file_row = 0;           ///< The rows that earlier ranks have.
  std::vector<Narrowing> narrowing;         ///< Of each column, if that chose the precision.
  std::vector<Table> shards;                ///< If the rows are those of several files.
};

/// Uninitialised room for a table's values.
template <Real T>
std::shared_ptr<T> allocate_values(const Runtime& runtime, std::size_t rows, std::size_t dims) {
  if (rows > std::numeric_limits<std::size_t>::max() / dims) throw std::bad_alloc();
  const auto owner = std::make_shared<SharedArray<T>>(runtime.allocate<T>(rows * dims));
  return {owner, owner->data()};
}

}  // namespace coexec::table
