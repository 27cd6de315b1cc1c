// Steps that the jobs' commands have in common.
#pragma once

#include <filesystem>

#include <fmt/core.h>

#include "apps/cli/common/command.hpp"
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
    table::require_finite(culprit);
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

/// Writes `width` values for each row of the file, with `gap` for the rows that were dropped.
template <class T>
void write_by_row(Job& job, const std::string& path, const table::Table& table,
                  std::span<const T> values, std::size_t width, T gap, bool flat) {
  if (path.empty()) return;
  const bool gaps = table.rows < table.file_rows;
  const SharedArray<T> all = job.runtime().allocate<T>(gaps ? table.file_rows * width : 0);
  std::ranges::fill(all, gap);
  for (std::size_t row = 0; row < table.kept.size(); ++row)
    std::copy_n(&values[row * width], width, &all[table.kept[row] * width]);
  job.write_in_turn(path, table.file_rows, [&](table::OutputFile& file) {
    table::write_rows<T>(file, {gaps ? all.data() : values.data(), table.file_rows, width}, {},
                         flat);
  });
}

/// Indices are 64 bits wide, except in the formats that hold only 32.
inline bool narrow_indices(const std::string& path) {
  return table::extension_of(path) == ".ivecs" || table::extension_of(path) == ".ibin";
}

}  // namespace coexec::cli
