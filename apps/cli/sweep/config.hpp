// A sweep's config, checked and expanded into its grid. The format is in docs/sweeps.md.
#pragma once

#include "apps/cli/commands/commands.hpp"
#include "apps/cli/commands/generate.hpp"

namespace coexec::sweep {

using cli::Json;

constexpr std::size_t most_settings = 10000;

/// One point of the grid.
struct Setting {
  Json swept;  ///< A value for each swept key.
  std::shared_ptr<cli::JobCommand> command;
  std::optional<cli::Generated> generated;  ///< In place of its input.
};

struct Config {
  std::string title;
  std::string flags;  ///< Those of `sweep` that override the options.
  Json source;
  std::vector<std::string> keys;  ///< The swept ones.
  std::vector<Setting> settings;
  std::size_t repeats = 3;
  std::size_t warmups = 1;
};

/// The flags that were given to `sweep` override the config's options.
Config read_config(const std::string& path, const cli::Command& sweep);

/// Whether a key can change only who does the work, and never the result.
bool only_schedules(const std::string& key);

/// A value as a flag would have it.
std::string word_for(const Json& value);

}  // namespace coexec::sweep
