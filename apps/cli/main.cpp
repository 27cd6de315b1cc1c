#include <unistd.h>

#include "apps/cli/commands.hpp"
#include "apps/cli/console.hpp"
#include "apps/cli/signals.hpp"

namespace coexec::cli {
namespace {

void report(std::string_view message) {
  say_error(message);
  table::remove_drafts();
}

Outcome run_command(const Arguments& arguments, const Cluster& cluster, std::optional<Job>& job) {
  const std::string& command = arguments.command;
  if (cluster.size() > 1 && command != "kmeans" && command != "predict") {
    throw UsageError(
        command + " does not run across ranks: only kmeans and predict do. Run it without mpirun.");
  }
  if (command == "sweep") return run_sweep(arguments);
  if (command == "generate") return run_generate(arguments);
  if (command == "devices") return run_devices();
  return run_job(arguments, job.emplace(arguments, cluster));
}

int run(std::vector<std::string> words, std::unique_ptr<Cluster>& cluster,
        std::optional<Job>& job) {
  const auto fail = [&](int status, const std::string& message) {
    cluster ? cluster->fail(status, message) : report(message);
    return status;
  };
  try {
    cluster = join_cluster(report);
    std::string text;
    try {
      const Arguments arguments = parse_arguments(std::move(words));
      const Outcome outcome = run_command(arguments, *cluster, job);
      text = arguments.json ? to_text(outcome.report) + '\n' : outcome.summary;
    } catch (const Answer& answer) {
      text = answer.text;
    }
    if (cluster->rank() == 0) print(text);
    cluster->close();
    return 0;
  } catch (const UsageError& error) {
    return fail(2, error.what() + std::string(" (see --help)"));
  } catch (const std::bad_alloc&) {
    return fail(1, "there is not enough memory for this job");
  } catch (const std::exception& error) {
    return fail(1, error.what());
  }
}

}  // namespace
}  // namespace coexec::cli

int main(int argc, char** argv) {
  coexec::cli::stop_at_signals();
  std::unique_ptr<coexec::Cluster> cluster;
  std::optional<coexec::cli::Job> job;
  const int status = coexec::cli::run({argv + 1, argv + argc}, cluster, job);
  // A driver may still be starting in the background. Destroying the job would wait for it, and
  // running exit handlers under it would crash.
  _exit(status);
}
