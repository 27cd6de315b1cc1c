// `coexec knn`.
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/commands/knn/searches.hpp"
#include "apps/cli/common/steps.hpp"
#include "apps/common/points.hpp"

namespace coexec::cli {
namespace {

class KnnCommand final : public JobCommand {
  CLI::App* describe(CLI::App& app) override;
  Outcome run_job(Job& job, const Loaded& loaded) const override;
  void check_usage() const;
  bool by_radius() const { return within_.radius || within_.similarity; }

  std::string queries_;
  std::string query_columns_;
  knn::NearestSearch nearest_;
  knn::PairSearch within_;
};

CLI::App* KnnCommand::describe(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("knn", "Find exact nearest neighbours or duplicates, and classify");
  command.add_option("BASE", options.input, "The rows to search: a file, or a folder of shards")
      ->required();
  command.add_option("QUERIES", queries_, "Without them, each row is searched against the others");
  const Flags flags(command, "Searching (give one of the first three)");
  CLI::Option* k = flags.count("-k", "Neighbours", nearest_.k);
  CLI::Option* radius = flags.value<double>(
      "--radius", "R", "Every pair at this distance or less",
      [this](double value) { within_.radius = value; }, real_number(0, 1e300));
  flags
      .value<double>(
          "--min-similarity", "S", "The same, as a cosine similarity; needs --metric cosine",
          [this](double value) { within_.similarity = value; }, real_number(-1, 1))
      ->excludes(k, radius->excludes(k));
  flags
      .text("--label-column", "COL", "Classify by a vote of the neighbours' labels",
            options.read.label)
      ->needs(k);
  flags
      .text("--query-columns", "LIST", "The queries' columns or tensor, if not the base's",
            query_columns_)
      ->needs("QUERIES");
  options.add_geometry_flags(flags);
  const Flags outputs(command, "Outputs (the format follows the extension)");
  outputs
      .text("--indices", "OUT", "Each query's neighbours, nearest first, from 0", nearest_.indices)
      ->needs(k);
  outputs.text("--distances", "OUT", "Their distances", nearest_.distances)->needs(k);
  outputs.text("--predictions", "OUT", "Each query's label", nearest_.predictions)
      ->needs("--label-column");
  outputs
      .text("--pairs", "OUT", "Each pair within the radius, in order, with its distance",
            within_.pairs)
      ->excludes(k);
  outputs
      .text("--groups", "OUT", "For each row, the lowest row that pairs connect it to",
            within_.groups)
      ->excludes(k);
  add_job_flags(command, outputs);
  return command.footer(R"(Examples:
  coexec knn base.fvecs queries.fvecs -k 100 --indices truth.ivecs
  coexec knn train.csv test.csv -k 5 --label-column species --standardize
  coexec knn shards/ --metric cosine --min-similarity 0.95 --id-column id --groups groups.parquet)");
}

void KnnCommand::check_usage() const {
  if (nearest_.k == 0 && !by_radius())
    throw UsageError("-k is required, or else --radius or --min-similarity");
  if (within_.similarity && options.metric != Metric::cosine)
    throw UsageError("--min-similarity needs --metric cosine");
  if (!within_.groups.empty() && !queries_.empty())
    throw UsageError(
        "--groups joins the rows of one table, so it takes no QUERIES. Put shards in a folder");
  table::Outputs::check(std::array{nearest_.indices, nearest_.distances, nearest_.predictions,
                                   within_.pairs, within_.groups, options.trace},
                        std::array{options.input, queries_});
  nearest_.check_formats();
  within_.check_formats();
}

Outcome KnnCommand::run_job(Job& job, const Loaded& loaded) const {
  check_usage();
  const bool self = queries_.empty();
  // Most tables are narrower, and so have more queries.
  constexpr double columns = 256;
  const double values = loaded ? 0 : likely_values({options.input});
  const auto likely_queries =
      static_cast<std::size_t>((self ? values : likely_values({queries_})) / columns);
  expect_before_reading(job, options.read, values, search_core_seconds(values, likely_queries));
  std::size_t words = 0;
  const NeedOf need_of = [&](table::Shape shape) {
    Need need =
        by_radius() ? radius_need(shape) : search_need(shape, static_cast<double>(nearest_.k));
    need.enough += 512 * static_cast<double>(words);
    return need;
  };
  // How much would suffice is not known until the labels have been counted.
  const table::ReadOptions read =
      options.read.label.empty() ? job.admitting(need_of, options.read) : options.read;
  knn::Input base =
      loaded ? knn::Input{*loaded} : knn::read_base(job.runtime(), options.input, read, !self);
  knn::Input queries =
      self ? knn::Input()
           : knn::read_queries(job.runtime(), queries_, options.read, query_columns_, base);
  words = base.labels.words.size() + (self ? base : queries).labels.words.size();
  job.admit(need_of, base.table);

  job.enter(Job::Phase::run);
  if (options.standardize) {
    const auto scaling = table::Scaling::of(job.runtime(), base.table);
    scaling.apply(job.runtime(), base.table);
    if (!self) scaling.apply(job.runtime(), queries.table);
  }
  const knn::Tables tables{base, self ? base : queries, self, options};
  Outcome outcome = by_radius() ? within_.run(job, tables) : nearest_.run(job, tables);
  if (!self) add_to_report(outcome, {{"query_files", files_of(queries.table)}});
  return outcome;
}

}  // namespace

std::shared_ptr<JobCommand> knn_command() { return std::make_shared<KnnCommand>(); }

}  // namespace coexec::cli
