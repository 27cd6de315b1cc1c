// `coexec outliers`.
#include <coexec/outliers.hpp>

#include "apps/cli/commands/commands.hpp"
#include "apps/cli/common/console.hpp"
#include "apps/cli/common/steps.hpp"
#include "apps/outliers/work.hpp"
#include "apps/table/annotate.hpp"
#include "apps/table/shards.hpp"
#include "apps/table/text_file.hpp"

namespace coexec::cli {
namespace {

class OutliersCommand final : public JobCommand {
  CLI::App* describe(CLI::App& app) override {
    CLI::App& command =
        *app.add_subcommand("outliers", "Find the rows farthest from their neighbours");
    options.add_inputs(command);
    const Flags flags(command, "Searching");
    flags.count("-k", "Neighbours", search_.k)->required();
    flags.count("--top", "Outliers to find (default 10)", search_.top);
    flags.choice("--score", "kth|mean", "The distance to the kth neighbour, or the mean to all k",
                 search_.score, {{"kth", outliers::Score::kth}, {"mean", outliers::Score::mean}});
    flags.seed("For the order of the scan; it changes only the time", search_.seed);
    options.add_geometry_flags(flags);
    const Flags outputs(command, "Outputs");
    outputs.text("--output", "OUT", "Each outlier's row, from 0, and score", output_);
    outputs.text("--annotate", "OUT", "The input's rows, with the outliers marked: text or Parquet",
                 annotate_);
    add_job_flags(command, outputs);
    return command.footer("Example:\n  coexec outliers readings.csv -k 20 --top 10 --standardize");
  }
  Outcome run_job(Job& job, const Loaded& loaded) const override;
  void write_outputs(Job& job, const table::Table& input, const MaybeIds& ids,
                     std::span<const outliers::Outlier> found) const;

  outliers::Options search_;
  std::string output_;
  std::string annotate_;
};

std::string describe_outliers(const Runtime& runtime, const table::Table& table, const Json& list,
                              std::span<const outliers::Outlier> found) {
  constexpr std::size_t most_rows = 100;
  constexpr std::size_t most_columns = 10;
  const std::size_t shown = std::min(table.columns.size(), most_columns);
  const std::string second = list[0].contains("id") ? "id" : table.text ? "line" : "";
  std::vector<std::vector<std::string>> cells{{"row", second, "score"}};
  for (const table::Column& column : std::span(table.columns).first(shown)) {
    cells[0].push_back(column.name.empty() ? fmt::format("col {}", column.number) : column.name);
  }
  for (std::size_t i = 0; i < std::min(found.size(), most_rows); ++i) {
    cells.push_back({list[i]["row"].dump(),
                     second == "id" ? list[i]["id"].get<std::string>()
                     : table.text   ? list[i]["line"].dump()
                                    : "",
                     fmt::format("{:.7g}", found[i].score)});
    tend(runtime);
    table.visit([&](auto rows) {
      for (const auto value : rows[found[i].row].first(shown))
        cells.back().push_back(fmt::format("{}", value));
    });
  }
  const bool cut = found.size() > most_rows || shown < table.columns.size();
  return '\n' + tabulate(cells) + (cut ? "(--json has every outlier, with all its values)\n" : "");
}

void OutliersCommand::write_outputs(Job& job, const table::Table& input, const MaybeIds& ids,
                                    std::span<const outliers::Outlier> found) const {
  std::vector<std::int64_t> rows;
  std::vector<double> both;
  for (const auto [row, score] : found) {
    rows.push_back(static_cast<std::int64_t>(input.file_row(row)));
    both.insert(both.end(), {static_cast<double>(rows.back()), score});
  }
  if (table::extension_of(output_) == ".parquet" ||
      (ids && !output_.empty() && table::is_table_format(output_))) {
    std::vector columns{OutputColumn::of("row", rows.data()), OutputColumn::of("score", &both[1])};
    columns[1].stride = 2;
    if (ids) columns.push_back(ids->of(ids->name(), columns[0]));
    table::write_table(job.outputs().open(output_), std::move(columns), rows.size());
  } else if (!output_.empty()) {
    const std::array<table::Column, 2> columns{{{"row", 1}, {"score", 2}}};
    table::write_rows<double>(job.outputs().open(output_), {both.data(), rows.size(), 2}, columns);
  }
  if (annotate_.empty()) return;

  // The search drops the other rows before it knows their scores.
  const auto scores = job.runtime().allocate<double>(input.file_rows);
  job.runtime().for_each(scores.size(), step_of(sizeof(double)), [&](Range some) {
    std::fill_n(&scores[some.begin], some.size(), std::numeric_limits<double>::quiet_NaN());
  });
  in_steps(job.runtime(), found.size(), 1,
           [&](Range one) { scores[rows[one.begin]] = found[one.begin].score; });
  const auto marks = converted<Label, double>(
      job.runtime(), scores, [](double score) { return std::isnan(score) ? 0 : 1; });
  table::Annotator(input, annotate_, job.ranks())
      .write(job.outputs().open(annotate_),
             {OutputColumn::of("outlier", marks.data()), OutputColumn::of("score", scores.data())},
             ids);
}

Outcome OutliersCommand::run_job(Job& job, const Loaded& loaded) const {
  table::Outputs::check(std::array{output_, annotate_, options.trace}, options.inputs());
  table::check_table_format(annotate_);
  table::check_format<double>(output_);
  const double size = loaded ? 0 : likely_values(options.inputs());
  expect_before_reading(job, options.read, size,
                        search_core_seconds(size, outliers::likely_searches(search_.top)));
  const NeedOf need_of = [this](table::Shape shape) {
    return outliers_need(shape, static_cast<double>(search_.k), static_cast<double>(search_.top));
  };
  const table::Table input = loaded ? *loaded
                                    : table::read_shards(job.runtime(), options.inputs(),
                                                         job.admitting(need_of, options.read));
  job.admit(need_of, input);
  if (!annotate_.empty()) table::check_annotation(input, annotate_, job.ranks());
  const MaybeIds ids = read_ids(job, input, options.read.id);
  job.enter(Job::Phase::run);
  table::Table table = input;
  if (options.standardize) table::Scaling::of(job.runtime(), input).apply(job.runtime(), table);
  outliers::Options search = search_;
  search.metric = options.metric;
  search.kernel = options.kernel;
  outliers::Result result;
  on_rows(table, [&](auto rows) { result = outliers::find(job.runtime(), rows.native(), search); });

  job.enter(Job::Phase::write);
  if (!options.standardize) table::note_dominant_column(job.runtime(), input);
  Json list = Json::array();
  std::vector<double> values;
  for (const outliers::Outlier& outlier : result.outliers) {
    tend(job.runtime());
    const std::size_t row = input.file_row(outlier.row);
    Json& entry = list.emplace_back(Json{{"row", row}, {"score", outlier.score}});
    const auto [file, file_row] = input.place_of(outlier.row);
    if (ids) entry["id"] = (*ids)[row].value_or("");
    if (input.sharded) entry["file"] = file->name;
    if (file->text) entry["line"] = file->text->line_of(file_row);
    input.visit([&](auto rows) { entry["values"] = rows[outlier.row]; });
    values.insert(values.end(), {static_cast<double>(row), outlier.score});
  }
  write_outputs(job, input, ids, result.outliers);
  const std::string description = describe_outliers(job.runtime(), input, list, result.outliers);
  Outcome outcome = job.finish(input);
  const auto count = static_cast<double>(input.rows);
  outcome.summary +=
      fmt::format("The top {} by {} k = {} neighbours, from {:.3g}% of all pairs\n", list.size(),
                  search.score == outliers::Score::kth ? "the farthest of" : "the mean distance to",
                  search.k,
                  std::min(100.0, 100 * static_cast<double>(result.pairs) / count / count)) +
      description;
  add_to_report(outcome, {{"k", search.k}, {"pairs", result.pairs}, {"outliers", std::move(list)}});
  outcome.digest = [values = std::move(values)] { return hash_of<double>(values); };
  return outcome;
}

}  // namespace

std::shared_ptr<JobCommand> outliers_command() { return std::make_shared<OutliersCommand>(); }

}  // namespace coexec::cli
