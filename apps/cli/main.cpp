#include <unistd.h>

#include <csignal>

#include "apps/cli/commands.hpp"
#include "apps/cli/console.hpp"

namespace coexec::cli {
namespace {

/// Nothing but a draft is left half done, so the command can simply stop.
void stop_at_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ}) {
    const auto stop = [](int received) {
      table::remove_drafts();
      std::ignore = std::signal(received, SIG_DFL);
      std::ignore = std::raise(received);
    };
    // One that the parent ignores, as nohup does, stays ignored.
    if (std::signal(number, stop) == SIG_IGN) std::ignore = std::signal(number, SIG_IGN);
  }
}

int run(std::vector<std::string> words, std::optional<Job>& job) {
  try {
    const Arguments arguments = parse_arguments(std::move(words));
    const std::string& command = arguments.command;
    const Outcome outcome = command == "sweep"      ? run_sweep(arguments)
                            : command == "generate" ? run_generate(arguments)
                            : command == "devices"  ? run_devices()
                                                    : run_job(arguments, job.emplace(arguments));
    print(arguments.json ? to_text(outcome.report) + '\n' : outcome.summary);
    return 0;
  } catch (const Answer& answer) {
    return std::fputs(answer.text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0 ? 0 : 1;
  } catch (const UsageError& error) {
    say_error(error.what() + std::string(" (see --help)"));
    return 2;
  } catch (const std::bad_alloc&) {
    say_error("there is not enough memory for this job");
  } catch (const std::exception& error) {
    say_error(error.what());
  }
  return 1;
}

}  // namespace
}  // namespace coexec::cli

int main(int argc, char** argv) {
  coexec::cli::stop_at_signals();
  std::optional<coexec::cli::Job> job;
  const int status = coexec::cli::run({argv + 1, argv + argc}, job);
  coexec::table::remove_drafts();
  // A driver may still be starting in the background. Destroying the job would wait for it, and
  // running exit handlers under it would crash.
  _exit(status);
}
