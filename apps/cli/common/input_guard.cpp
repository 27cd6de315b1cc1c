#include "apps/cli/common/input_guard.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <string_view>
#include <thread>

#include "apps/table/draft.hpp"
#include "apps/table/inputs.hpp"

namespace coexec::cli {
namespace {

// A signal handler can reach nothing else.
std::array<struct sigaction, NSIG> earlier_actions;
std::atomic<bool> follows_a_rank = false;
std::atomic_flag last_word;

void end_if_an_input_changed() {
  const char* complaint = table::changed_input();
  if (complaint == nullptr) return;
  // If rank 0 has the same file, it gives the one message and the launcher ends this rank.
  if (follows_a_rank) std::this_thread::sleep_for(std::chrono::seconds(3));
  take_last_word();
  const auto part = [](std::string_view text) {
    return iovec{const_cast<char*>(text.data()), text.size()};
  };
  const std::array line{part(isatty(STDERR_FILENO) != 0 ? "\r\033[K" : ""), part("coexec: error: "),
                        part(complaint), part("\n")};
  std::ignore = writev(STDERR_FILENO, line.data(), line.size());
  table::remove_drafts();
  _exit(1);
}

void handle_fault(int signal, siginfo_t* info, void* /*context*/) {
  end_if_an_input_changed();
  table::remove_drafts();
  sigaction(signal, &earlier_actions[signal], nullptr);
  // One that an instruction caused comes again by itself.
  if (info->si_code <= 0) std::ignore = std::raise(signal);
}

void take_signal(int signal, struct sigaction* earlier) {
  struct sigaction action {};
  action.sa_sigaction = handle_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(signal, &action, earlier);
}

[[noreturn]] void keep_watch() {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration period = std::chrono::milliseconds(50);
  for (Clock::time_point next_look;;) {
    std::this_thread::sleep_for(period);
    // A driver's LLVM takes it. That passes a first fault on, but a second at once would be fatal.
    take_signal(SIGBUS, nullptr);
    const Clock::time_point began = Clock::now();
    if (began < next_look) continue;
    end_if_an_input_changed();
    // However many inputs there are, and however slow their file system.
    next_look = began + 200 * (Clock::now() - began);
  }
}

}  // namespace

void guard_inputs(std::size_t rank) {
  follows_a_rank = rank > 0;
  for (const int signal : {SIGBUS, SIGSEGV, SIGABRT}) take_signal(signal, &earlier_actions[signal]);
  std::thread(keep_watch).detach();
}

void take_last_word() {
  while (last_word.test_and_set()) pause();
}

}  // namespace coexec::cli
