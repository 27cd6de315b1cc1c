// `coexec knn`.
#include <coexec/knn.hpp>

#include "apps/cli/commands/commands.hpp"
#include "apps/cli/commands/knn/classes.hpp"
#include "apps/cli/commands/knn/input.hpp"
#include "apps/cli/common/console.hpp"
#include "apps/cli/common/steps.hpp"
#include "apps/common/points.hpp"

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
    std::ranges::copy(knn::vote(runtime, {own.data(), size}, k, {&ballots[some.begin * k], size}),
                      &winners[some.begin]);
  });
  return winners;
}

void write_predictions(Job& job, const std::string& path, const Table& queries,
                       const knn::Classes& classes, std::span<const Label> predictions) {
  if (path.empty()) return;
  const SharedArray<Label> all = with_gaps(job.runtime(), queries, predictions, 1, no_label);
  if (table::extension_of(path) != ".npy")
    return table::write_words(job.outputs().open(path), classes.names, all);
  const auto write_as = [&]<class T>(T gap) {
    const auto numbers = converted<T, Label>(job.runtime(), all, [&](Label label) {
      return label == no_label ? gap : static_cast<T>(classes.numbers[label]);
    });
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
  std::size_t words = 0;
  const NeedOf need_of = [&](table::Shape shape) {
    Need need = search_need(shape, static_cast<double>(k_));
    need.enough += 512 * static_cast<double>(words);
    return need;
  };
  // How much would suffice is not known until the labels have been counted.
  const table::ReadOptions read =
      options.read.label.empty() ? job.admitting(need_of, options.read) : options.read;
  knn::Input base =
      loaded ? knn::Input{*loaded} : knn::read_base(job.runtime(), options.input, read);
  knn::Input queries =
      self ? base : knn::read_queries(job.runtime(), queries_, options.read, base.table);
  words = base.labels.words.size() + queries.labels.words.size();
  job.admit(need_of, base.table);
  const knn::Classes classes(job.runtime(), base.labels, queries.labels);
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
        if (options.runtime.host_memory == 0) {
          table::require_memory("the result", 3.0 * sizeof(std::int64_t) *
                                                  static_cast<double>(queries.table.rows) *
                                                  static_cast<double>(std::min(k, rows.count)));
        }
        const knn::Result<T> found =
            self ? knn::search(job.runtime(), rows, search)
                 : knn::search(job.runtime(), rows, queries.table.view<T>(), search);
        const SharedArray<Label> predictions =
            classes.of_base.size() > 0 ? vote_on(job.runtime(), found.indices, k, classes.of_base)
                                       : SharedArray<Label>();

        job.enter(Job::Phase::write);
        if (!options.standardize) table::note_dominant_column(job.runtime(), base.table);
        to_file_rows(job.runtime(), base.table, found.indices);
        if (narrow_indices(indices_)) {
          const auto narrow = converted<Label, std::int64_t>(
              job.runtime(), found.indices,
              [](std::int64_t row) { return static_cast<Label>(row); });
          write_by_row<Label>(job, indices_, queries.table, narrow, k, -1, false);
        } else {
          write_by_row<std::int64_t>(job, indices_, queries.table, found.indices, k, -1, false);
        }
        write_by_row<T>(job, distances_, queries.table, found.distances, k,
                        std::numeric_limits<T>::quiet_NaN(), false);
        write_predictions(job, predictions_, queries.table, classes, predictions);

        Json keys = {{"queries", queries.table.rows}, {"k", k}};
        const std::string accuracy = knn::assess(job.runtime(), classes, predictions, keys);
        outcome = job.finish(base.table);
        outcome.summary += fmt::format("k = {}, for {} queries\n", k, queries.table.rows);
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
