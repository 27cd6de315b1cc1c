// What the fuzzers of the command share.
#pragma once

#include "apps/cli/commands/commands.hpp"
#include "tests/fuzz/fuzzing.hpp"

namespace coexec::fuzz {

/// A table that every job can run on.
constexpr std::string_view small_table = "x,y,z\n1,2,3\n4,5,6.5\n1,2,3\n-7,8,9\n2,1,0\n9,9,1\n";

/// Whether its flags ask for little work. A long job is no fault, but would look like a hang.
inline bool is_quick(const cli::Command& command) {
  constexpr std::array counts{"iterations", "max-iter", "n-init", "threads", "rows", "dims"};
  return std::ranges::none_of(command.given, [&](const auto& flag) {
    const auto& [name, word] = flag;
    return std::ranges::count(counts, name) > 0 &&
           std::strtod(&word[word.find('=') + 1], nullptr) > 40;
  });
}

/// As main() does. Returns the report.
inline cli::Json run_command(cli::Command& command) {
  static const World one_process([](std::string_view /*message*/) {});
  const cli::Outcome outcome = command.run(one_process);
  require(cli::Json::accept(cli::to_text(outcome.report)));
  return outcome.report;
}

}  // namespace coexec::fuzz
