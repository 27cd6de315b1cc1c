#include "apps/cli/common/command.hpp"

namespace coexec::cli {

void Command::add_json_flag(const Flags& flags) {
  flags.toggle("--json", "Print a JSON report in place of the summary", [this] { json = true; });
}

Outcome JobCommand::run(const World& world) {
  Outcome outcome = run_job(job_.emplace(options, world, false, true), {});
  job_->runtime().finish_builds();
  return outcome;
}

void JobCommand::add_job_flags(CLI::App& command, const Flags& outputs) {
  outputs.text("--trace", "OUT.json", "A timeline of chunks and transfers, for Perfetto",
               options.trace);
  outputs.toggle("--no-formula-guard", "In text, put no ' before what a spreadsheet would run",
                 [this] { options.guards_formulas = false; });
  add_json_flag(outputs);
  options.add_common_flags(command);
}

std::shared_ptr<Command> parse(const std::vector<std::shared_ptr<Command>>& commands,
                               std::vector<std::string> words, std::size_t ranks) {
  CLI::App app("Exact k-means, neighbours, outliers and sorting, on the CPU and GPUs at once.",
               "coexec");
  app.set_version_flag("--version", "coexec " COEXEC_VERSION);
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  std::vector<const CLI::App*> subcommands;
  for (const auto& command : commands) subcommands.push_back(command->describe(app));
  app.footer(
      "Examples:\n  coexec kmeans data.csv -k 8 --labels labels.txt\n  coexec kmeans --help");
  std::ranges::reverse(words);
  try {
    app.parse(std::move(words));
  } catch (const CLI::Success& answer) {
    std::ostringstream text;
    app.exit(answer, text, text);
    throw Answer{text.str()};
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }

  std::string names;
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const CLI::App& subcommand = *subcommands[i];
    names += (i == 0 ? "" : i + 1 < commands.size() ? ", " : " or ") + subcommand.get_name();
    if (!subcommand.parsed()) continue;
    if (ranks > 1 && !commands[i]->runs_across_ranks()) {
      throw UsageError(
          subcommand.get_name() +
          " does not run across ranks: only kmeans and predict do. Run it without mpirun.");
    }
    for (const CLI::Option* option : subcommand.get_options()) {
      if (option->get_lnames().empty()) continue;
      const std::string& name = option->get_lnames().front();
      for (const std::string& value : option->results()) {
        commands[i]->given.emplace_back(
            name, "--" + name + (option->get_expected_min() > 0 ? "=" + value : ""));
      }
    }
    return commands[i];
  }
  throw UsageError("choose a command: " + names);
}

}  // namespace coexec::cli
