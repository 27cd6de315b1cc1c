// One run of a command on a table: its runtime, its clock, its outputs and its report.
#pragma once

#include <chrono>
#include <mutex>
#include <set>

#include "apps/cli/common/job_options.hpp"
#include "apps/cli/common/memory_limit.hpp"
#include "apps/cli/common/outcome.hpp"
#include "apps/distributed/world.hpp"
#include "apps/table/output_file.hpp"

namespace coexec::cli {

/// For a report.
Json files_of(const table::Table& table);

class Job {
 public:
  enum class Phase { load, run, write };

  /// Unless it is the process's `sole` job, the memory that the process has taken is not all its
  /// own.
  Job(const JobOptions& options, const World& world, bool quiet = false, bool sole = false);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  const Runtime& runtime() const { return runtime_; }
  const Collective& ranks() const { return world_; }
  /// Only the first rank writes files, and speaks.
  bool leads() const { return world_.rank() == 0; }
  table::Outputs& outputs() { return outputs_; }
  const std::vector<PassStats>& passes() const { return passes_; }
  /// With the warnings, as they were given.
  const std::vector<std::string>& notices() const { return notices_; }
  bool quiet() const { return quiet_ || !leads(); }
  /// Has each rank in turn add its `rows` to one file.
  void write_in_turn(const std::string& path, std::size_t rows,
                     const std::function<void(table::OutputFile&)>& write);
  std::optional<std::size_t> rows_held;  ///< If rows have moved between ranks.

  /// Throws if --host-memory is too small for the job on this table.
  void admit(const NeedOf& need_of, const table::Table& table) {
    limit_.admit(need_of, table.shape(), true);
  }
  /// Reading with the options that this returns does what it can of that before the values are
  /// read.
  table::ReadOptions admitting(NeedOf need_of, table::ReadOptions options);

  /// Ends the phase that was being timed.
  void enter(Phase phase);
  double seconds(Phase phase) const { return seconds_.at(static_cast<std::size_t>(phase)); }
  /// Writes the trace, commits the outputs, and gives the part of the outcome that all commands
  /// have. `type`, such as "int64", stands in for the table's precision. Throws if an input has
  /// changed, and none may be read afterwards.
  Outcome finish(const table::Table& table, std::string type = {});

 private:
  Options listening(Options options);

  Json describe_ranks(std::size_t rows) const;

  const World& world_;
  double waited_while_running_ = 0;
  double waited_so_far_ = 0;
  std::mutex speaking_;
  std::set<std::string> said_;
  std::vector<std::string> notices_;
  bool quiet_;
  std::string trace_;
  std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
  Phase phase_ = Phase::run;  ///< Looking for a named device is part of running.
  std::array<double, 3> seconds_{};
  WorkerTime worker_time_so_far_;
  double shared_while_running_ = 0;
  double opening_seconds_ = 0;
  std::vector<PassStats> passes_;
  table::Outputs outputs_;
  Runtime runtime_;
  MemoryLimit limit_;
};

}  // namespace coexec::cli
