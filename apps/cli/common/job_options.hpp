// What every job on a table can be told, and the flags that tell it.
#pragma once

#include "apps/cli/common/flags.hpp"
#include "apps/table/table.hpp"

namespace coexec::cli {

struct JobOptions {
  void add_inputs(CLI::App& command);
  std::vector<std::string> inputs(std::vector<std::string> before = {}) const;
  void add_geometry_flags(const Flags& flags);
  /// Those for reading the input, and for sharing the work.
  void add_common_flags(CLI::App& command);

  std::string input;
  std::vector<std::string> more_inputs;
  table::ReadOptions read;
  Options runtime;
  Metric metric = Metric::euclidean;
  Kernel kernel = Kernel::automatic;
  bool standardize = false;
  bool guards_formulas = true;
  std::string trace;
};

}  // namespace coexec::cli
