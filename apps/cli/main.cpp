#include <unistd.h>

#include "apps/cli/commands/commands.hpp"
#include "apps/cli/common/console.hpp"
#include "apps/cli/common/input_guard.hpp"
#include "apps/cli/common/signals.hpp"
#include "apps/table/inputs.hpp"

namespace coexec::cli {
namespace {

void report_failure(std::string_view message) {
  take_last_word();
  say_error(message);
  table::remove_drafts();
}

int run(std::vector<std::string> words, std::unique_ptr<World>& world,
        std::shared_ptr<Command>& command) {
  const auto fail = [&](int status, std::string message) {
    // Whatever else went wrong may have followed from that.
    if (const char* complaint = table::changed_input()) message = complaint;
    world ? world->fail(status, message) : report_failure(message);
    return status;
  };
  try {
    world = join_world(report_failure);
    guard_inputs(world->rank());
    std::string text;
    try {
      command = parse({kmeans_command(), predict_command(), knn_command(), outliers_command(),
                       sort_command(), sweep_command(), generate_command(), devices_command()},
                      std::move(words), world->size());
      const Outcome outcome = command->run(*world);
      text = command->json ? to_text(outcome.report) + '\n' : outcome.summary;
    } catch (const Answer& answer) {
      text = answer.text;
    }
    if (world->rank() == 0) print(text);
    world->close();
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
  coexec::cli::divert_libraries_output();
  std::unique_ptr<coexec::World> world;
  std::shared_ptr<coexec::cli::Command> command;
  const int status = coexec::cli::run({argv + 1, argv + argc}, world, command);
  // A driver may still be starting in the background. Destroying the command would wait for it, and
  // running exit handlers under it would crash.
  _exit(status);
}
