// `coexec knn -k`.
#include <coexec/knn.hpp>

#include "apps/cli/commands/knn/searches.hpp"
#include "apps/cli/common/console.hpp"
#include "apps/cli/common/steps.hpp"

namespace coexec::knn {
namespace {

using cli::converted, cli::Job, cli::tabulate, cli::with_gaps;
using table::OutputColumn, table::Table;

/// A batch of queries at a time, whose neighbours' labels are gathered first.
SharedArray<Label> vote_on(const Runtime& runtime, std::span<const std::int64_t> indices,
                           std::size_t k, std::span<const Label> labels) {
  const SharedArray<Label> ballots = runtime.allocate<Label>(indices.size());
  gather_paged<Label>(runtime, {labels.data(), labels.size(), 1}, indices, ballots.data());
  SharedArray<Label> winners = runtime.allocate<Label>(indices.size() / k);
  const std::size_t batch =
      std::min(winners.size(), runtime.workers() * step_of(k * sizeof(std::int64_t)));
  std::vector<std::int64_t> own(batch * k);
  std::iota(own.begin(), own.end(), 0);
  in_steps(runtime, winners.size(), batch, [&](Range some) {
    const std::size_t size = some.size() * k;
    std::ranges::copy(vote(runtime, {own.data(), size}, k, {&ballots[some.begin * k], size}),
                      &winners[some.begin]);
  });
  return winners;
}

void write_predictions(Job& job, const std::string& path, const Input& queries,
                       const Classes& classes, std::span<const Label> predictions) {
  if (path.empty()) return;
  const SharedArray<Label> all = with_gaps(job.runtime(), queries.table, predictions, 1, no_label);
  if (table::extension_of(path) == ".parquet" || (queries.ids && table::is_table_format(path))) {
    const auto word = [&](std::size_t row) {
      return all[row] == no_label ? std::nullopt : table::CellText(classes.names[all[row]]);
    };
    const bool integers = std::ranges::all_of(classes.names, table::is_plain_integer);
    std::vector<OutputColumn> columns{
        {.name = "label",
         .type = integers ? table::CellType::int64 : table::CellType::text,
         .text = word}};
    if (queries.ids) columns.insert(columns.begin(), queries.ids->column());
    return table::write_table(job.outputs().open(path), std::move(columns), all.size());
  }
  if (table::extension_of(path) != ".npy")
    return table::write_words(job.outputs().open(path), classes.names, all);
  const auto write_as = [&]<class T>(T gap) {
    const auto numbers = converted<T, Label>(job.runtime(), all, [&](Label label) {
      return label == no_label ? gap : static_cast<T>(classes.numbers[label]);
    });
    table::write_rows<T>(job.outputs().open(path), {numbers.data(), numbers.size(), 1}, {},
                         {.flat = true});
  };
  if (std::ranges::all_of(classes.numbers, [](double x) { return x == std::floor(x); }))
    return write_as(std::int64_t{-1});
  write_as(std::numeric_limits<double>::quiet_NaN());
}

template <Real T>
std::string preview(const Table& queries, const Result<T>& found, std::size_t k) {
  constexpr std::size_t most = 5;
  std::vector<std::vector<std::string>> cells{{"query", "neighbours (distance)"}};
  for (std::size_t row = 0; row < std::min(most, queries.rows); ++row) {
    cells.push_back({std::to_string(queries.file_row(row))});
    for (std::size_t at = row * k; at < row * k + std::min(most, k); ++at) {
      cells.back().push_back(fmt::format("{} ({:.6g})", found.indices[at], found.distances[at]));
    }
  }
  return '\n' + tabulate(cells) +
         (queries.rows > most || k > most ? "(--indices and --distances write them all)\n" : "");
}

}  // namespace

void NearestSearch::check_formats() const {
  cli::check_indices_format(indices);
  table::check_format<float>(distances);
  if (table::extension_of(predictions) != ".npy") table::check_table_format(predictions);
}

cli::Outcome NearestSearch::run(Job& job, const Tables& in) const {
  const Table& base = in.base.table;
  const Table& queries = in.queries.table;
  const Classes classes(job.runtime(), in.base.labels, in.queries.labels);
  if (classes.numbers.empty()) table::check_table_format(predictions);
  cli::Outcome outcome;
  const auto search_rows = [&]<class T>(StoredRows<T> rows) {
    table::check_format<T>(distances);
    const Options options{k, in.options.metric, in.options.kernel};
    if (in.options.runtime.host_memory == 0) {
      table::require_memory("the result", 3.0 * sizeof(std::int64_t) *
                                              static_cast<double>(queries.rows) *
                                              static_cast<double>(std::min(k, rows.count)));
    }
    const Result<T> found = in.self
                                ? search(job.runtime(), rows.native(), options)
                                : search(job.runtime(), rows.native(), queries.view<T>(), options);
    const SharedArray<Label> winners =
        classes.of_base.size() > 0 ? vote_on(job.runtime(), found.indices, k, classes.of_base)
                                   : SharedArray<Label>();

    job.enter(Job::Phase::write);
    if (!in.options.standardize) table::note_dominant_column(job.runtime(), base);
    cli::to_file_rows(job.runtime(), base, found.indices);
    cli::write_rows_by_row(job, {indices, queries, in.queries.ids, {"neighbours"}}, found.indices,
                           k, in.base.ids, "neighbour_ids");
    cli::write_by_row<T>(job, {distances, queries, in.queries.ids, {"distances"}}, found.distances,
                         k);
    write_predictions(job, predictions, in.queries, classes, winners);

    cli::Json keys = {{"queries", queries.rows}, {"k", k}};
    const std::string accuracy = assess(job.runtime(), classes, winners, keys);
    outcome = job.finish(base);
    outcome.summary += fmt::format("k = {}, for {} queries\n", k, queries.rows);
    outcome.summary += accuracy.empty() ? preview(queries, found, k) : accuracy;
    cli::add_to_report(outcome, keys);
    outcome.digest = [found] {
      return cli::hash_of<std::int64_t>(found.indices) ^ cli::hash_of<T>(found.distances);
    };
  };
  cli::on_rows(base, search_rows, &queries);
  return outcome;
}

}  // namespace coexec::knn
