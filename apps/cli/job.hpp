// One run of a command on a table: its runtime, its clock, its outputs and its report.
#pragma once

#include <chrono>
#include <set>

#include <nlohmann/json.hpp>

#include "apps/cli/arguments.hpp"
#include "apps/cluster/cluster.hpp"
#include "apps/table/output_file.hpp"

namespace coexec::cli {

using Json = nlohmann::ordered_json;

/// Valid JSON, whatever bytes its strings hold.
std::string to_text(const Json& json, int indent = 2);

/// What a command has to say.
struct Outcome {
  Json report;
  std::string summary;
  /// A hash of the results, for sweeps. It is not worked out unless asked for.
  std::function<std::size_t()> digest;
};

class Job {
 public:
  enum class Phase { load, run, write };

  Job(const Arguments& arguments, const Cluster& cluster, bool quiet = false);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  const Runtime& runtime() const { return runtime_; }
  const Ranks& ranks() const { return cluster_; }
  /// Only the first rank writes files, and speaks.
  bool leads() const { return cluster_.rank() == 0; }
  table::Outputs& outputs() { return outputs_; }
  const std::vector<PassStats>& passes() const { return passes_; }
  bool quiet() const { return quiet_ || !leads(); }
  /// Has each rank in turn add its `rows` to one file.
  void write_in_turn(const std::string& path, std::size_t rows,
                     const std::function<void(table::OutputFile&)>& write);
  std::optional<std::size_t> rows_held;  ///< If rows have moved between ranks.

  /// Ends the phase that was being timed.
  void enter(Phase phase);
  double seconds(Phase phase) const { return seconds_.at(static_cast<std::size_t>(phase)); }
  /// Writes the trace, commits the outputs, and gives the part of the outcome that all commands
  /// have. `type`, such as "int64", stands in for the table's precision.
  Outcome finish(const table::Table& table, std::string type = {});

 private:
  Options listening(Options options);

  Json describe_ranks(std::size_t rows) const;

  const Cluster& cluster_;
  double waited_while_running_ = 0;
  double waited_so_far_ = 0;
  std::set<std::string> said_;
  bool quiet_;
  std::string trace_;
  std::size_t host_memory_;
  std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
  Phase phase_ = Phase::run;  ///< Looking for a named device is part of running.
  std::array<double, 3> seconds_{};
  double opening_seconds_ = 0;
  std::vector<PassStats> passes_;
  table::Outputs outputs_;
  Runtime runtime_;
};

/// A timeline in the Trace Event format, which Perfetto and Chrome open.
void write_trace(table::OutputFile& file, std::span<const PassStats> passes);

}  // namespace coexec::cli
