// `coexec sweep`. Repeats are interleaved, so that a slow minute falls on every setting alike.
#include <fmt/core.h>

#include "apps/cli/commands.hpp"
#include "apps/cli/console.hpp"
#include "apps/sweep/results.hpp"

namespace coexec::cli {
namespace {

sweep::Run run_once(const sweep::Setting& setting, const std::optional<table::Table>& input,
                    bool quiet) {
  const Cluster one_process(say_error);
  Job job(setting.arguments, one_process, quiet);
  const Outcome outcome = run_job(setting.arguments, job, input);
  return sweep::Run::of(job, outcome);
}

}  // namespace

Outcome run_sweep(const Arguments& arguments) {
  const sweep::Config config = sweep::read_config(arguments);
  const std::filesystem::path folder = arguments.output;
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) throw Error("cannot make the folder " + arguments.output + ": " + failure.message());
  const std::array<std::string, 3> paths{folder / "results.csv", folder / "results.json",
                                         folder / "report.html"};
  table::Outputs::check(paths, std::array{arguments.input, config.settings[0].arguments.input});

  std::vector<sweep::Row> rows;
  for (const sweep::Setting& setting : config.settings) {
    // A device that is not there should stop the sweep now, and not an hour in.
    const Runtime trial(setting.arguments.runtime);
    rows.push_back({setting.swept});
  }
  std::vector<sweep::Row> finished;
  std::optional<table::Table> input;
  std::pair<std::optional<Generated>, table::Precision> generated;
  for (std::size_t run = 0; run < config.repeats * rows.size(); ++run) {
    const sweep::Setting& setting = config.settings[run % rows.size()];
    show_progress(fmt::format("run {} of {}", run + 1, config.repeats * rows.size()));
    if (const std::pair wanted{setting.generated, setting.arguments.read.precision};
        wanted.first && wanted != generated) {
      input = generate(*wanted.first, wanted.second);
      generated = wanted;
    }
    const std::size_t warmups = run < rows.size() ? config.warmups : 0;
    for (std::size_t i = 0; i < warmups; ++i) run_once(setting, input, run + i > 0);
    rows[run % rows.size()].runs.push_back(run_once(setting, input, run + warmups > 0));

    // After every run, so that an interrupted sweep keeps what it has.
    finished = sweep::compare(rows);
    table::Outputs outputs;
    outputs.open(paths[0]).write(sweep::results_csv(finished));
    outputs.open(paths[1]).write(to_text(sweep::results_json(config, finished)) + '\n');
    outputs.open(paths[2]).write(sweep::report_page(config, finished));
    outputs.commit();
  }
  if (!std::ranges::all_of(finished, &sweep::Row::same_bytes)) {
    throw Error("runs that differ only in scheduling gave different results: see " + paths[0]);
  }
  return {sweep::results_json(config, finished),
          tabulate(sweep::results_cells(config, finished)) + "\nThe report is " + paths[2] + "\n"};
}

}  // namespace coexec::cli
