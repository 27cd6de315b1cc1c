#include "apps/cli/common/signals.hpp"

#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <csignal>

#include "apps/table/output_file.hpp"

namespace coexec::cli {
namespace {

// A signal handler can reach nothing else.
sem_t wakeups;
std::atomic<bool> reprieved = false;
std::atomic<int> received = 0;

void handle(int signal) {
  if (!reprieved || (signal != SIGINT && signal != SIGTERM)) return obey(signal);
  received = signal;
  sem_post(&wakeups);
}

}  // namespace

void obey(int signal) {
  table::remove_drafts();
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

void stop_at_signals() {
  sem_init(&wakeups, 0, 0);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ}) {
    // One that the parent ignores, as nohup does, stays ignored.
    if (std::signal(number, handle) == SIG_IGN) std::ignore = std::signal(number, SIG_IGN);
  }
}

Reprieve::Reprieve() { reprieved = true; }

Reprieve::~Reprieve() {
  reprieved = false;
  if (received != 0) obey(received);
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): they mean nothing without one.
int Reprieve::wait(double seconds) const {
  const auto until = std::chrono::system_clock::now().time_since_epoch() +
                     std::chrono::nanoseconds(static_cast<std::int64_t>(1e9 * seconds));
  const timespec deadline{until.count() / 1'000'000'000, until.count() % 1'000'000'000};
  sem_timedwait(&wakeups, &deadline);
  return received;
}

void Reprieve::wake() const { sem_post(&wakeups); }
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace coexec::cli
