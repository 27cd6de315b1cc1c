// Outputs that have a line for each row of the input, or that refer to its rows.
#pragma once

#include "apps/cli/common/job.hpp"
#include "apps/common/paging.hpp"
#include "apps/table/ids.hpp"
#include "apps/table/table_writer.hpp"
#include "apps/table/write.hpp"

namespace coexec::cli {

using table::OutputColumn;
using MaybeIds = std::optional<table::Ids>;

/// None unless `column` names one.
inline MaybeIds read_ids(const Job& job, const table::Table& table, const std::string& column) {
  if (column.empty()) return std::nullopt;
  return table::Ids(job.runtime(), table, {table, column, job.ranks()}, job.ranks());
}

/// `width` values for each row of the file, with `gap` for the rows that were dropped.
template <class T>
SharedArray<T> with_gaps(const Runtime& runtime, const table::Table& table,
                         std::span<const T> values, std::size_t width, T gap) {
  SharedArray<T> all = runtime.allocate<T>(table.file_rows * width);
  std::size_t row = 0;
  in_steps(runtime, table.file_rows, step_of(width * sizeof(T) + sizeof(std::size_t)),
           [&](Range some) {
             std::fill_n(&all[some.begin * width], some.size() * width, gap);
             for (; row < table.rows && table.file_row(row) < some.end; ++row)
               std::copy_n(&values[row * width], width, &all[table.file_row(row) * width]);
           });
  return all;
}

/// Makes rows of the table rows of its file.
inline void to_file_rows(const Runtime& runtime, const table::Table& table,
                         std::span<std::int64_t> rows) {
  if (table.kept.size() == 0) return;
  const auto* kept = reinterpret_cast<const std::int64_t*>(table.kept.data());
  gather_paged<std::int64_t, std::int64_t>(runtime, {kept, table.rows, 1}, rows, rows.data());
}

template <class To, class From, class Convert>
SharedArray<To> converted(const Runtime& runtime, std::span<const From> values, Convert convert) {
  SharedArray<To> out = runtime.allocate<To>(values.size());
  runtime.for_each(values.size(), step_of(sizeof(From) + sizeof(To)), [&](Range some) {
    std::ranges::transform(values.subspan(some.begin, some.size()), &out[some.begin], convert);
  });
  return out;
}

/// Indices are 64 bits wide, except in the formats that hold only 32.
inline bool narrow_indices(const std::string& path) {
  return table::extension_of(path) == ".ivecs" || table::extension_of(path) == ".ibin";
}

inline void check_indices_format(const std::string& path) {
  if (!narrow_indices(path)) table::check_format<std::int64_t>(path);
}

/// One of an input's.
struct RowOutput {
  const std::string& path;
  const table::Table& table;
  const MaybeIds& ids;
  table::Layout layout;
};

/// `values` are those of the table's rows. A row that was dropped gets -1 or NaN. `beside` makes a
/// further column of them, for a table.
template <class T>
void write_by_row(Job& job, const RowOutput& output, std::span<const T> values, std::size_t width,
                  const std::function<OutputColumn(const OutputColumn&)>& beside = {}) {
  if (output.path.empty()) return;
  const std::size_t rows = output.table.file_rows;
  const T gap = Real<T> ? std::numeric_limits<T>::quiet_NaN() : T(-1);
  const bool gaps = output.table.rows < rows;
  const SharedArray<T> all =
      gaps ? with_gaps(job.runtime(), output.table, values, width, gap) : SharedArray<T>();
  const T* data = gaps ? all.data() : values.data();
  job.write_in_turn(output.path, rows, [&](table::OutputFile& file) {
    if ((!output.ids && !beside) || !table::is_table_format(output.path))
      return table::write_rows<T>(file, {data, rows, width}, {}, output.layout);
    std::vector<OutputColumn> columns;
    if (output.ids) columns.push_back(output.ids->column());
    columns.push_back(output.layout.flat ? OutputColumn::of(output.layout.name, data)
                                         : OutputColumn::of_lists(output.layout.name, data, width));
    if (beside) columns.push_back(beside(columns.back()));
    table::write_table(file, std::move(columns), rows);
  });
}

/// The same for rows of a file, whose ids are `their_ids`, to go under the name `ids_name`.
inline void write_rows_by_row(Job& job, const RowOutput& output, std::span<const std::int64_t> rows,
                              std::size_t width, const MaybeIds& their_ids,
                              const std::string& ids_name) {
  if (narrow_indices(output.path)) {
    const auto narrow = converted<Label, std::int64_t>(
        job.runtime(), rows, [](std::int64_t row) { return static_cast<Label>(row); });
    return write_by_row<Label>(job, output, narrow, width);
  }
  if (!their_ids) return write_by_row(job, output, rows, width);
  write_by_row<std::int64_t>(job, output, rows, width, [&](const OutputColumn& numbers) {
    return their_ids->of(ids_name, numbers);
  });
}

}  // namespace coexec::cli
