// A sweep's config, checked and expanded into its grid. The format is in docs/sweeps.md.
#pragma once

#include "apps/cli/job.hpp"

namespace coexec::sweep {

using cli::Json;

/// One point of the grid.
struct Setting {
  Json swept;  ///< A value for each swept key.
  cli::Arguments arguments;
  std::optional<cli::Generated> generated;  ///< In place of `arguments.input`.
};

struct Config {
  std::string title;
  Json source;
  std::vector<std::string> keys;  ///< The swept ones.
  std::vector<Setting> settings;
  std::size_t repeats = 3;
  std::size_t warmups = 1;
};

/// `command_line` has the config's path, and flags that override its options.
Config read_config(const cli::Arguments& command_line);

/// Whether a key can change only who does the work, and never the result.
bool only_schedules(const std::string& key);

/// A value as a flag would have it.
std::string word_for(const Json& value);

}  // namespace coexec::sweep
