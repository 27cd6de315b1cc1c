// A file of numbers, read into rows.
#pragma once

#include <optional>

#include <coexec/runtime.hpp>

#include <coexec/rows.hpp>
#include "apps/table/narrowing.hpp"
#include "apps/table/read_options.hpp"
#include "apps/table/source.hpp"
#include "kernels/common/stored_rows.hpp"

namespace coexec::table {

/// A binary file's header counts no rows.
struct NoRows : Error {
  using Error::Error;
};

struct BinaryFile;
class ColumnarSource;
struct TextFile;

/// The mean and the scale of each column.
struct Standardisation {
  std::vector<double> means;
  std::vector<double> scales;
};

struct Table {
  struct File {
    std::string name;
    std::size_t rows = 0;
  };

  /// Unless the rows are narrow, which they are only if ReadOptions::keeps_narrow.
  template <Real T>
  Rows<T> view() const {
    return {static_cast<const T*>(values.get()), rows, columns.size()};
  }
  /// Calls `use` with the rows, as float or double.
  template <class Use>
  decltype(auto) visit(Use&& use) const {
    return precision == Precision::f32 ? use(view<float>()) : use(view<double>());
  }
  template <Real T>
  StoredRows<T> stored() const {
    StoredRows<T> all(values.get(), rows, columns.size(), storage);
    all.means = standardised ? standardised->means.data() : nullptr;
    all.scales = standardised ? standardised->scales.data() : nullptr;
    return all;
  }
  template <class Use>
  decltype(auto) visit_stored(Use&& use) const {
    return precision == Precision::f32 ? use(stored<float>()) : use(stored<double>());
  }
  std::size_t row_bytes() const {
    return visit_stored([](auto all) { return all.row_bytes(); });
  }
  /// Those that this rank has read: its shards, or itself.
  std::span<const Table> own_files() const { return sharded ? shards : std::span(this, 1); }

  std::size_t file_row(std::size_t row) const { return kept.size() == 0 ? row : kept[row]; }
  Shape shape() const {
    return {static_cast<double>(rows), static_cast<double>(columns.size()),
            precision == Precision::f32 ? 4.0 : 8.0};
  }
  /// The file that has a row, and which of its rows that is.
  std::pair<const Table*, std::size_t> place_of(std::size_t row) const;
  /// Such as `sales.csv line 14`, for a row of the files, dropped or not.
  std::string locate_in_file(std::size_t file_row) const;
  /// Such as `sales.csv line 14, column "price"`.
  std::string locate(std::optional<std::size_t> row, std::optional<std::size_t> column) const;

  std::string name;
  std::size_t rows = 0;
  std::vector<Column> columns;
  Precision precision = Precision::f32;
  std::shared_ptr<const void> values;
  Storage storage = Storage::native;
  std::shared_ptr<const Standardisation> standardised;  ///< Of narrow rows, as they are widened.

  std::size_t file_rows = 0;
  std::size_t file_columns = 0;
  SharedArray<std::size_t> kept;         ///< Each row's place in the file, if any were dropped.
  std::shared_ptr<const TextFile> text;  ///< One of these three at most, to go back to.
  std::shared_ptr<const ColumnarSource> columnar;
  std::shared_ptr<const BinaryFile> binary;
  std::size_t first_file_row = 0;    ///< The rows that earlier ranks have.
  std::vector<Narrowing> narrowing;  ///< Of each column, if that chose the precision.
  std::vector<Table>
      shards;  ///< If the rows are those of several files. A columnar one may lack `columns`.
  bool sharded = false;
  std::vector<File> files;  ///< Of all the ranks, those with no rows too.
};

/// The precision for these columns. Throws if float32 was asked for and cannot reach their values.
Precision settle_precision(const Table& table, std::span<const Narrowing> columns, Precision asked);

/// Gives a table of narrow rows a copy in its precision.
void widen_table(const Runtime& runtime, Table& table);

/// Uninitialised room for a table's values.
template <class T>
std::shared_ptr<T> allocate_values(const Runtime& runtime, std::size_t rows, std::size_t dims) {
  if (rows > std::numeric_limits<std::size_t>::max() / dims) throw std::bad_alloc();
  const auto owner = std::make_shared<SharedArray<T>>(runtime.allocate<T>(rows * dims));
  return {owner, owner->data()};
}

}  // namespace coexec::table
