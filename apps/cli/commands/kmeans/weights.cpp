#include "apps/cli/commands/kmeans/weights.hpp"

#include <fmt/core.h>

#include "apps/table/cells.hpp"
#include "apps/table/dropping.hpp"
#include "apps/table/read.hpp"

namespace coexec::cli {
namespace {

using table::Table;

constexpr const char* if_missing = "Give such rows a weight of 0.";

template <Real T>
T checked(T weight, const Table& file, std::size_t row) {
  if (weight >= 0 && std::isfinite(weight)) return weight;
  throw Error(
      fmt::format("{}: the weight {} is negative or not finite", file.locate(row, {}), weight));
}

table::ColumnOf weights_column(const Job& job, const Table& data, const std::string& word) {
  if (job.leads() && !table::find_column(data.name, table::column_names(data.own_files()[0]), word))
    throw Error(fmt::format("--weights {} is neither a file nor a column of {}", word, data.name));
  return {data, word, job.ranks()};
}

/// Its values may be a file's, so they are copied.
template <Real T>
SharedArray<T> drop_unweighted(const Job& job, Table& data, const SharedArray<T>& weights) {
  const Runtime& runtime = job.runtime();
  const auto whole = [&](std::size_t row) { return !std::isnan(weights[row]); };
  const std::size_t count = table::count_rows(runtime, data.rows, whole);
  const std::size_t dropped = job.ranks().place(data.rows - count).all;
  if (dropped == 0) return weights;
  if (job.ranks().place(count).all == 0) throw Error(data.name + ": every row has a missing value");
  runtime.log(Severity::notice, fmt::format("{}: left out {} row{} for a missing weight", data.name,
                                            dropped, dropped == 1 ? "" : "s"));
  if (count < data.rows) {
    table::keep_rows(runtime, data, data.row_bytes(), count, whole,
                     table::allocate_values<char>(runtime, count, data.row_bytes()));
  }
  SharedArray<T> kept = runtime.allocate<T>(count);
  for (std::size_t row = 0, next = 0; row < weights.size(); tend_at(runtime, ++row)) {
    if (whole(row)) kept[next++] = weights[row];
  }
  return kept;
}

}  // namespace

bool names_a_column(const Job& job, const std::string& word) {
  std::error_code unknown;
  const bool column =
      !word.empty() && word != "-" &&
      (!std::filesystem::exists(word, unknown) || std::filesystem::is_directory(word, unknown));
  return job.ranks().each(char{column})[0] != 0;
}

template <Real T>
SharedArray<T> weights_in_file(const Job& job, const std::string& path, const Table& data) {
  const Table file =
      table::read(job.runtime(), path, {.precision = data.precision, .if_missing = if_missing});
  const std::span all = file.view<T>().values();
  const Place place = job.ranks().place(data.file_rows);
  if ((file.columns.size() != 1 && file.rows != 1) || all.size() != place.all) {
    throw Error(fmt::format("{} has {} x {} values, but should have one weight for each of {} rows",
                            file.name, file.rows, file.columns.size(), place.all));
  }
  SharedArray<T> weights = job.runtime().allocate<T>(data.rows);
  for (std::size_t row = 0; row < data.rows; tend_at(job.runtime(), ++row)) {
    const std::size_t at = place.own.begin + data.file_row(row);
    weights[row] = checked(all[at], file, at % file.rows);
  }
  return weights;
}

template <Real T>
SharedArray<T> weights_in_column(const Job& job, const table::ReadOptions& read, Table& data) {
  const table::ColumnOf column_of = weights_column(job, data, read.weights);
  table::ReadOptions options = read;
  options.precision = data.precision;
  options.if_missing = "Give such rows a weight of 0, or skip them with --drop-missing.";
  if (!data.sharded) options.ranks = &job.ranks();

  SharedArray<T> weights = job.runtime().allocate<T>(data.rows);
  std::size_t row = 0;
  for (std::size_t before = 0; const Table& file : data.own_files()) {
    const Table own = table::read_column(job.runtime(), file, column_of(file), options);
    const std::span values = own.view<T>().values();
    for (std::size_t at = 0; row < data.rows && data.file_row(row) < before + file.file_rows;
         tend_at(job.runtime(), ++row)) {
      while (at < own.rows && before + own.file_row(at) < data.file_row(row)) ++at;
      const bool has_one = at < own.rows && before + own.file_row(at) == data.file_row(row);
      weights[row] = has_one ? checked(values[at], own, at) : std::numeric_limits<T>::quiet_NaN();
    }
    before += file.file_rows;
  }
  return drop_unweighted(job, data, weights);
}

template <Real T>
double total_weight(const Job& job, std::span<const T> weights, std::size_t rows) {
  ExactSum total(weights.empty() ? static_cast<double>(rows) : 0);
  for (std::size_t row = 0; row < weights.size(); tend_at(job.runtime(), ++row))
    total.add(weights[row]);
  job.ranks().add_up(std::span(&total, 1));
  return total.rounded();
}

template SharedArray<float> weights_in_file(const Job&, const std::string&, const Table&);
template SharedArray<double> weights_in_file(const Job&, const std::string&, const Table&);
template SharedArray<float> weights_in_column(const Job&, const table::ReadOptions&, Table&);
template SharedArray<double> weights_in_column(const Job&, const table::ReadOptions&, Table&);
template double total_weight(const Job&, std::span<const float>, std::size_t);
template double total_weight(const Job&, std::span<const double>, std::size_t);

}  // namespace coexec::cli
