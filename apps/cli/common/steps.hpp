// Steps that the jobs' commands have in common.
#pragma once

#include <filesystem>

#include <fmt/core.h>

#include "apps/cli/common/command.hpp"
#include "apps/cli/common/needs.hpp"
#include "apps/cli/common/row_outputs.hpp"
#include "apps/table/folders.hpp"
#include "apps/table/scaling.hpp"

namespace coexec::cli {

/// About how many the inputs have, before they are read. A guess that is too low is mended once the
/// shape is known, and few formats take more bytes for a value than this allows.
inline double likely_values(const std::vector<std::string>& inputs) {
  constexpr double bytes_a_value = 8;
  double values = 0;
  for (const std::string& path : table::list_shards(inputs).paths) {
    std::error_code unknown;
    const auto bytes = static_cast<double>(std::filesystem::file_size(path, unknown));
    values += unknown ? 0 : bytes / bytes_a_value;
  }
  return values;
}

/// Lets devices open while the input is read, unless only a part of it may be wanted.
inline void expect_before_reading(const Job& job, const table::ReadOptions& read, double values,
                                  double core_seconds) {
  if (read.columns.empty())
    job.runtime().expect({core_seconds, static_cast<std::size_t>(values) * sizeof(float)});
}

/// Calls `use` with the rows as they are stored, and names the place of bad data as the file has
/// it.
template <class Use>
void on_rows(const table::Table& table, Use use, const table::Table* queries = nullptr) {
  try {
    table.visit_stored(use);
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

}  // namespace coexec::cli
