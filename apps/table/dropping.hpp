// Leaving rows out of a table.
#pragma once

#include "apps/common/paging.hpp"
#include "apps/table/table.hpp"

namespace coexec::table {

template <class Keep>
std::size_t count_rows(const Runtime& runtime, std::size_t rows, Keep keep) {
  std::size_t count = 0;
  in_steps(runtime, rows, step_of(sizeof(Label)), [&](Range some) {
    for (std::size_t row = some.begin; row < some.end; ++row) count += keep(row) ? 1 : 0;
  });
  return count;
}

/// Leaves the table the `count` rows for which `keep` holds, in `values`, which may be its own.
template <class Keep>
void keep_rows(const Runtime& runtime, Table& table, std::size_t row_bytes, std::size_t count,
               Keep keep, const std::shared_ptr<void>& values) {
  const auto* from = static_cast<const char*>(table.values.get());
  const SharedArray<std::size_t> kept = runtime.allocate<std::size_t>(count);
  std::size_t next = 0;
  in_steps(runtime, table.rows, step_of(2 * row_bytes + 32), [&](Range some) {
    for (std::size_t row = some.begin; row < some.end; ++row) {
      if (!keep(row)) continue;
      std::memmove(static_cast<char*>(values.get()) + next * row_bytes, from + row * row_bytes,
                   row_bytes);
      kept[next++] = table.file_row(row);
    }
  });
  table.values = values;
  table.rows = count;
  table.kept = kept;
}

/// Gives the table `values`, one row for each of the file's, less those that `missing` marks.
template <Real T>
void take_values(const Runtime& runtime, Table& table, const std::shared_ptr<T>& values,
                 std::span<const std::uint8_t> missing) {
  table.values = values;
  table.rows = table.file_rows;
  table.kept = {};
  const auto whole = [&](std::size_t row) { return missing[row] == 0; };
  const std::size_t count = count_rows(runtime, missing.size(), whole);
  if (count < missing.size())
    keep_rows(runtime, table, table.columns.size() * sizeof(T), count, whole, values);
}

}  // namespace coexec::table
