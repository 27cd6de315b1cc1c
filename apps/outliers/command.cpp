// `coexec outliers`.
#include "apps/cli/commands.hpp"
#include "apps/cli/console.hpp"
#include "apps/cli/steps.hpp"
#include "apps/table/text.hpp"

namespace coexec::cli {
namespace {

std::string describe_outliers(const table::Table& table, const Json& list,
                              std::span<const outliers::Outlier> found) {
  constexpr std::size_t most_rows = 100;
  constexpr std::size_t most_columns = 10;
  const std::size_t shown = std::min(table.columns.size(), most_columns);
  std::vector<std::vector<std::string>> cells{{"row", table.text ? "line" : "", "score"}};
  for (const table::Column& column : std::span(table.columns).first(shown)) {
    cells[0].push_back(column.name.empty() ? fmt::format("col {}", column.number) : column.name);
  }
  for (std::size_t i = 0; i < std::min(found.size(), most_rows); ++i) {
    cells.push_back({list[i]["row"].dump(), table.text ? list[i]["line"].dump() : "",
                     fmt::format("{:.7g}", found[i].score)});
    table.visit([&](auto rows) {
      for (const auto value : rows[found[i].row].first(shown))
        cells.back().push_back(fmt::format("{}", value));
    });
  }
  const bool cut = found.size() > most_rows || shown < table.columns.size();
  return '\n' + tabulate(cells) + (cut ? "(--json has every outlier, with all its values)\n" : "");
}

}  // namespace

Outcome run_outliers(const Arguments& arguments, Job& job, const Loaded& loaded) {
  table::Outputs::check(std::array{arguments.output, arguments.trace}, std::array{arguments.input});
  table::check_format<double>(arguments.output);
  const table::Table input =
      loaded ? *loaded : table::read(job.runtime(), arguments.input, arguments.read);
  job.enter(Job::Phase::run);
  table::Table table = input;
  if (arguments.standardize) table::Scaling::of(job.runtime(), input).apply(job.runtime(), table);
  outliers::Result result;
  on_rows(table,
          [&](auto rows) { result = outliers::find(job.runtime(), rows, arguments.outliers); });

  job.enter(Job::Phase::write);
  if (!arguments.standardize) table::note_dominant_column(job.runtime(), input);
  Json list = Json::array();
  std::vector<double> values;
  for (const outliers::Outlier& outlier : result.outliers) {
    const std::size_t row = input.file_row(outlier.row);
    Json& entry = list.emplace_back(Json{{"row", row}, {"score", outlier.score}});
    if (input.text) entry["line"] = input.text->line_of(row);
    input.visit([&](auto rows) { entry["values"] = rows[outlier.row]; });
    values.insert(values.end(), {static_cast<double>(row), outlier.score});
  }
  if (!arguments.output.empty()) {
    const std::array<table::Column, 2> columns{{{"row", 1}, {"score", 2}}};
    table::write_rows<double>(job.outputs().open(arguments.output), {values.data(), list.size(), 2},
                              columns);
  }
  Outcome outcome = job.finish(input);
  const auto count = static_cast<double>(input.rows);
  outcome.summary +=
      fmt::format("The top {} by {} k = {} neighbours, from {:.3g}% of all pairs\n", list.size(),
                  arguments.outliers.score == outliers::Score::kth ? "the farthest of"
                                                                   : "the mean distance to",
                  arguments.neighbours,
                  std::min(100.0, 100 * static_cast<double>(result.pairs) / count / count)) +
      describe_outliers(input, list, result.outliers);
  add_to_report(
      outcome,
      {{"k", arguments.neighbours}, {"pairs", result.pairs}, {"outliers", std::move(list)}});
  outcome.digest = [values = std::move(values)] { return hash_of<double>(values); };
  return outcome;
}

}  // namespace coexec::cli
