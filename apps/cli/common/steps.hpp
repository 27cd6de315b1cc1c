// Steps that the jobs' commands have in common.
#pragma once

#include <filesystem>

#include <fmt/core.h>

#include "apps/cli/common/command.hpp"
#include "apps/cli/common/needs.hpp"
#include "apps/common/paging.hpp"
#include "apps/table/scaling.hpp"
#include "apps/table/write.hpp"

namespace coexec::cli {

/// About how many a file has, before it is read. A guess that is too low is mended once the shape
/// is known, and few formats take more bytes for a value than this allows.
inline double likely_values(const std::string& path) {
  constexpr double bytes_a_value = 8;
  std::error_code unknown;
  const auto bytes = static_cast<double>(std::filesystem::file_size(path, unknown));
  return unknown ? 0 : bytes / bytes_a_value;
}

/// Lets devices open while the input is read, unless only a part of it may be wanted.
inline void expect_before_reading(const Job& job, const table::ReadOptions& read, double values,
                                  double core_seconds) {
  if (read.columns.empty())
    job.runtime().expect({core_seconds, static_cast<std::size_t>(values) * sizeof(float)});
}

/// Calls `use`, and names the place of bad data as the file has it.
template <class Use>
void on_rows(const table::Table& table, Use use, const table::Table* queries = nullptr) {
  try {
    table.visit(use);
  } catch (const BadData& bad) {
    const table::Table& culprit = bad.in_queries ? *queries : table;
    if (bad.row) table::require_finite(culprit, {*bad.row, *bad.row + 1});
    throw Error(culprit.locate(bad.row, bad.column) + ": " + bad.reason);
  }
}

inline table::ReadOptions matching(const table::Expected& source, table::Precision precision,
                                   table::ReadOptions options) {
  options.expected = source;
  options.precision = precision;
  return options;
}

inline void require_columns(const table::Table& table, std::size_t dims, const char* whose) {
  if (table.columns.size() == dims) return;
  throw Error(fmt::format("{} has {} columns to use, but {} has {}", table.name,
                          table.columns.size(), whose, dims));
}

template <class T>
std::size_t hash_of(std::span<const T> values) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

/// The long list of passes goes last.
inline void add_to_report(Outcome& outcome, const Json& keys) {
  Json passes = std::move(outcome.report["passes"]);
  outcome.report.erase("passes");
  outcome.report.update(keys);
  outcome.report["passes"] = std::move(passes);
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

/// Writes them so.
template <class T>
void write_by_row(Job& job, const std::string& path, const table::Table& table,
                  std::span<const T> values, std::size_t width, T gap, bool flat) {
  if (path.empty()) return;
  const bool gaps = table.rows < table.file_rows;
  const SharedArray<T> all =
      gaps ? with_gaps(job.runtime(), table, values, width, gap) : SharedArray<T>();
  job.write_in_turn(path, table.file_rows, [&](table::OutputFile& file) {
    table::write_rows<T>(file, {gaps ? all.data() : values.data(), table.file_rows, width}, {},
                         flat);
  });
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

}  // namespace coexec::cli
