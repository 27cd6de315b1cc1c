// A command: its flags, and what it does with them.
#pragma once

#include "apps/cli/common/job.hpp"

namespace coexec::cli {

/// The command line is wrong: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Thrown for --help and --version: print this, and exit with 0.
struct Answer {
  std::string text;
};

class Command {
 public:
  virtual ~Command() = default;

  /// Adds the subcommand, whose flags fill in this object.
  virtual CLI::App* describe(CLI::App& app) = 0;
  virtual Outcome run(const World& world) = 0;
  virtual bool runs_across_ranks() const { return false; }

  bool json = false;
  /// Each flag that was given, without its dashes, and as a word that would give it again.
  std::vector<std::pair<std::string, std::string>> given;

 protected:
  void add_json_flag(const Flags& flags);
};

/// One that runs a job on a table, and so can be swept.
class JobCommand : public Command {
 public:
  /// Stands in for the input file.
  using Loaded = std::optional<table::Table>;

  virtual Outcome run_job(Job& job, const Loaded& loaded) const = 0;
  Outcome run(const World& world) final;

  JobOptions options;

 protected:
  /// These come last.
  void add_job_flags(CLI::App& command, const Flags& outputs);

 private:
  std::optional<Job> job_;  ///< It outlives run(), since ending it may wait for a driver.
};

/// Fills in the one of `commands` that `words` name, and returns it. `words` leaves out the
/// program's name.
std::shared_ptr<Command> parse(const std::vector<std::shared_ptr<Command>>& commands,
                               std::vector<std::string> words, std::size_t ranks = 1);

}  // namespace coexec::cli
