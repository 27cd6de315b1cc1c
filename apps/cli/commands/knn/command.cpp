// `coexec knn`.
#include <coexec/knn.hpp>

#include "apps/cli/commands/commands.hpp"
#include "apps/cli/commands/knn/classes.hpp"
#include "apps/cli/common/console.hpp"
#include "apps/cli/common/steps.hpp"
#include "apps/common/points.hpp"
#include "apps/table/cell.hpp"
#include "apps/table/column_values.hpp"
#include "apps/table/read.hpp"
#include "apps/table/text_file.hpp"

namespace coexec::cli {
namespace {

using table::Table;

class KnnCommand final : public JobCommand {
  CLI::App* describe(CLI::App& app) override {
    CLI::App& command = *app.add_subcommand("knn", "Find exact nearest neighbours, and classify");
    command.add_option("BASE", options.input, "The rows to search")->required();
    command.add_option("QUERIES", queries_,
                       "Without them, each row is searched against the others");
    const Flags flags(command, "Searching");
    flags.count("-k", "Neighbours", k_)->required();
    flags.text("--label-column", "COL", "Classify by a vote of the neighbours' labels",
               options.read.label);
    options.add_geometry_flags(flags);
    const Flags outputs(command, "Outputs (the format follows the extension)");
    outputs.text("--indices", "OUT", "Each query's neighbours, nearest first, from 0", indices_);
    outputs.text("--distances", "OUT", "Their distances", distances_);
    outputs.text("--predictions", "OUT", "Each query's label", predictions_)
        ->needs("--label-column");
    add_job_flags(command, outputs);
    return command.footer(R"(Examples:
  coexec knn base.fvecs queries.fvecs -k 100 --indices truth.ivecs
  coexec knn train.csv test.csv -k 5 --label-column species --standardize)");
  }
  Outcome run_job(Job& job, const Loaded& loaded) const override;

  std::size_t k_ = 0;
  std::string queries_;
  std::string indices_;
  std::string distances_;
  std::string predictions_;
};

struct Input {
  Table table;
  std::vector<std::string> labels;
};

bool is_missing(const std::string& label) {
  return table::classify(label).kind == table::Cell::missing;
}

void drop_unlabelled(const Job& job, Input& base) {
  Table& table = base.table;
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < table.rows; ++row) {
    if (!is_missing(base.labels[row])) rows.push_back(row);
  }
  if (rows.size() == table.rows) return;
  if (rows.empty()) throw Error(table.name + " has no labels");
  job.runtime().log(Severity::notice,
                    fmt::format("{}: left out {} of {} rows for missing labels", table.name,
                                table.rows - rows.size(), table.file_rows));
  table.visit([&]<class T>(Rows<T> all) {
    const std::shared_ptr<T> values =
        table::allocate_values<T>(job.runtime(), rows.size(), all.dims);
    T* next = values.get();
    for (const std::size_t row : rows) next = std::ranges::copy(all[row], next).out;
    table.values = values;
  });
  for (std::size_t& row : rows) row = table.file_row(row);
  table.rows = rows.size();
  table.kept = std::move(rows);
  std::erase_if(base.labels, is_missing);
}

Input read_base(const Job& job, const JobOptions& options) {
  const table::Source source = table::open_table(options.input);
  Input base{table::read(job.runtime(), source, options.read)};
  if (!base.table.label_column) return base;
  base.labels = table::read_labels(job.runtime(), source, base.table, *base.table.label_column);
  if (options.read.drop_missing) drop_unlabelled(job, base);
  if (const auto blank = std::ranges::find(base.labels, ""); blank != base.labels.end()) {
    throw Error(base.table.locate(blank - base.labels.begin(), {}) +
                " has no label. Use --drop-missing to skip such rows.");
  }
  return base;
}

/// By name where both files have names, and otherwise by position in a file of the same width.
std::optional<std::size_t> find_label_column(const Table& base, const Table& queries) {
  if (!base.label_column) return std::nullopt;
  const std::string name = base.text ? base.text->dialect.names[*base.label_column] : "";
  if (!name.empty() && !queries.columns[0].name.empty()) {
    const std::vector<std::string>& names = queries.text->dialect.names;
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
  }
  return queries.file_columns == base.file_columns ? base.label_column : std::nullopt;
}

/// The base decides the columns and the precision, so a query's answer does not depend on others.
Input read_queries(const Job& job, const std::string& path, table::ReadOptions options,
                   const Table& base) {
  options = matching({base.columns, base.file_columns}, base.precision, options);
  options.columns = options.ignore = options.label = {};
  const table::Source source = table::open_table(path);
  Input queries{table::read(job.runtime(), source, options)};
  require_columns(queries.table, base.columns.size(), "the base");
  if (const auto column = find_label_column(base, queries.table)) {
    queries.labels = table::read_labels(job.runtime(), source, queries.table, *column);
    if (options.drop_missing) std::ranges::replace_if(queries.labels, is_missing, "");
  }
  return queries;
}

void write_predictions(Job& job, const std::string& path, const Table& queries,
                       const knn::Classes& classes, std::span<const Label> predictions) {
  if (path.empty()) return;
  std::vector<Label> all(queries.file_rows, no_label);
  for (std::size_t row = 0; row < queries.rows; ++row)
    all[queries.file_row(row)] = predictions[row];
  if (table::extension_of(path) != ".npy")
    return table::write_words(job.outputs().open(path), classes.names, all);
  const auto write_as = [&]<class T>(T gap) {
    std::vector<T> numbers;
    for (const Label label : all)
      numbers.push_back(label == no_label ? gap : static_cast<T>(classes.numbers[label]));
    table::write_rows<T>(job.outputs().open(path), {numbers.data(), numbers.size(), 1}, {}, true);
  };
  if (std::ranges::all_of(classes.numbers, [](double x) { return x == std::floor(x); }))
    return write_as(std::int64_t{-1});
  write_as(std::numeric_limits<double>::quiet_NaN());
}

template <Real T>
std::string preview(const Table& queries, const knn::Result<T>& found, std::size_t k) {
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

Outcome KnnCommand::run_job(Job& job, const Loaded& loaded) const {
  table::Outputs::check(std::array{indices_, distances_, predictions_, options.trace},
                        std::array{options.input, queries_});
  if (!narrow_indices(indices_)) table::check_format<std::int64_t>(indices_);
  const bool self = queries_.empty();
  // Most tables are narrower, and so have more queries.
  constexpr double columns = 256;
  const double values = loaded ? 0 : likely_values(options.input);
  const auto likely_queries =
      static_cast<std::size_t>((self ? values : likely_values(queries_)) / columns);
  expect_before_reading(job, options.read, values, search_core_seconds(values, likely_queries));
  Input base = loaded ? Input{*loaded} : read_base(job, options);
  Input queries = self ? base : read_queries(job, queries_, options.read, base.table);
  const knn::Classes classes(base.labels, queries.labels);
  if (classes.numbers.empty() || table::extension_of(predictions_) != ".npy")
    table::check_text_format(predictions_);

  job.enter(Job::Phase::run);
  if (options.standardize) {
    const auto scaling = table::Scaling::of(job.runtime(), base.table);
    scaling.apply(job.runtime(), base.table);
    if (!self) scaling.apply(job.runtime(), queries.table);
  }
  const std::size_t k = k_;
  Outcome outcome;
  on_rows(
      base.table,
      [&]<class T>(Rows<T> rows) {
        table::check_format<T>(distances_);
        const knn::Options search{k, options.metric, options.kernel};
        table::require_memory("the result", 3.0 * sizeof(std::int64_t) *
                                                static_cast<double>(queries.table.rows) *
                                                static_cast<double>(std::min(k, rows.count)));
        const knn::Result<T> found =
            self ? knn::search(job.runtime(), rows, search)
                 : knn::search(job.runtime(), rows, queries.table.view<T>(), search);
        std::vector<Label> predictions;
        if (!base.labels.empty())
          predictions = knn::vote(job.runtime(), found.indices, k, classes.of_base);

        job.enter(Job::Phase::write);
        if (!options.standardize) table::note_dominant_column(job.runtime(), base.table);
        for (std::int64_t& row : found.indices)
          row = static_cast<std::int64_t>(base.table.file_row(row));
        if (narrow_indices(indices_)) {
          write_by_row<Label>(job, indices_, queries.table,
                              std::vector<Label>(found.indices.begin(), found.indices.end()), k, -1,
                              false);
        } else {
          write_by_row<std::int64_t>(job, indices_, queries.table, found.indices, k, -1, false);
        }
        write_by_row<T>(job, distances_, queries.table, found.distances, k,
                        std::numeric_limits<T>::quiet_NaN(), false);
        write_predictions(job, predictions_, queries.table, classes, predictions);

        outcome = job.finish(base.table);
        Json keys = {{"queries", queries.table.rows}, {"k", k}};
        outcome.summary += fmt::format("k = {}, for {} queries\n", k, queries.table.rows);
        const std::string accuracy = knn::assess(classes, predictions, keys);
        outcome.summary += accuracy.empty() ? preview(queries.table, found, k) : accuracy;
        add_to_report(outcome, keys);
        outcome.digest = [found] {
          return hash_of<std::int64_t>(found.indices) ^ hash_of<T>(found.distances);
        };
      },
      &queries.table);
  return outcome;
}

}  // namespace

std::shared_ptr<JobCommand> knn_command() { return std::make_shared<KnnCommand>(); }

}  // namespace coexec::cli
