// `coexec sweep`. Repeats are interleaved, so that a slow minute falls on every setting alike.
#include <fmt/core.h>

#include "apps/cli/commands/commands.hpp"
#include "apps/cli/common/console.hpp"
#include "apps/cli/sweep/results.hpp"

namespace coexec::cli {
namespace {

sweep::Run run_once(const sweep::Setting& setting, const std::optional<table::Table>& input,
                    bool quiet) {
  const World one_process(say_error);
  Job job(setting.command->options, one_process, quiet);
  const Outcome outcome = setting.command->run_job(job, input);
  return sweep::Run::of(job, outcome);
}

class SweepCommand final : public Command {
  CLI::App* describe(CLI::App& app) override {
    CLI::App& command = *app.add_subcommand("sweep", "Time a job over a grid of options");
    command.add_option("CONFIG", path_, "A JSON file, such as those in configs/")->required();
    const Flags flags(command, "Options");
    flags.text("--out", "DIR", "For results.csv, results.json and report.html", out_)->required();
    add_json_flag(flags);
    overrides_.add_geometry_flags(flags);
    overrides_.add_common_flags(command);
    return command.footer(
        "Flags override the config's options.\n\nExample:\n  coexec sweep configs/split.json --out "
        "results");
  }
  Outcome run(const World& world) override;

  std::string path_;
  std::string out_;
  JobOptions overrides_;  ///< Only checked here: each run is given the flags again.
};

Outcome SweepCommand::run(const World& /*world*/) {
  const sweep::Config config = sweep::read_config(path_, *this);
  const std::filesystem::path folder = out_;
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) throw Error("cannot make the folder " + out_ + ": " + failure.message());
  const std::array<std::string, 3> paths{folder / "results.csv", folder / "results.json",
                                         folder / "report.html"};
  table::Outputs::check(paths, std::array{path_, config.settings[0].command->options.input});

  std::vector<sweep::Row> rows;
  for (const sweep::Setting& setting : config.settings) {
    // A device that is not there should stop the sweep now, and not an hour in.
    const Runtime trial(setting.command->options.runtime);
    rows.push_back({setting.swept});
  }
  std::vector<sweep::Row> finished;
  std::optional<table::Table> input;
  std::pair<std::optional<Generated>, table::Precision> generated;
  for (std::size_t run = 0; run < config.repeats * rows.size(); ++run) {
    const sweep::Setting& setting = config.settings[run % rows.size()];
    show_progress(fmt::format("run {} of {}", run + 1, config.repeats * rows.size()));
    if (const std::pair wanted{setting.generated, setting.command->options.read.precision};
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
  return {sweep::results_json(config, finished), tabulate(sweep::results_cells(config, finished)) +
                                                     sweep::explain_noise(finished) +
                                                     "\n\nThe report is " + paths[2] + "\n"};
}

}  // namespace

std::shared_ptr<Command> sweep_command() { return std::make_shared<SweepCommand>(); }

}  // namespace coexec::cli
