// The real runtime, with busy workers and real copies, beside a device of any speed: its kernel
// only sleeps, which is all that the host sees of a GPU's.
//
//   bench_paced DEVICE CPU_MS DEVICE_MS MEGABYTES PASSES [ROUNDS]
//
// The times are those of a pass on one side alone. Prints, as JSON, the seconds in passes of each
// side alone and of the automatic split, and the devices' share of each of its passes.
#include <sys/prctl.h>

#include <algorithm>
#include <iostream>
#include <thread>

#include <fmt/ranges.h>

#include <coexec/runtime.hpp>

#include "runtime/base/process.hpp"

namespace coexec {
namespace {

constexpr std::size_t items = std::size_t{1} << 20;
constexpr double launch_seconds = 30e-6;

struct PacedJob {
  std::string device;
  double cpu_seconds = 0;
  double device_seconds = 0;
  std::vector<char> data;
  std::size_t passes = 0;
};

struct Timed {
  double seconds = 0;
  std::vector<double> shares;
};

double part_of_all(Range some) { return static_cast<double>(some.size()) / items; }

Timed run_paced(const PacedJob& job, Split split) {
  const Runtime runtime(
      {.split = split, .device = job.device, .memory = MemoryKind::copy, .wait_for_devices = true});
  // By the thread's own clock, so that a worker that loses its core takes longer.
  const auto compute = [all = job.cpu_seconds * runtime.workers()](Range some) {
    const double until = detail::thread_cpu_seconds() + all * part_of_all(some);
    while (detail::thread_cpu_seconds() < until) continue;
  };
  const auto sleep = [all = job.device_seconds](const Launch& launch) {
    std::this_thread::sleep_for(
        std::chrono::duration<double>(launch_seconds + all * part_of_all(launch.items)));
    return nullptr;
  };
  Loop loop = runtime.loop(
      items, compute, Runtime::callback({runtime.input(job.data, job.data.size() / items)}, sleep));
  Timed timed;
  for (std::size_t left = job.passes; left > 0; --left) {
    loop.expect(left);
    const PassStats stats = loop.run();
    timed.seconds += stats.seconds;
    timed.shares.push_back(stats.device_share);
  }
  return timed;
}

}  // namespace
}  // namespace coexec

int main(int argc, char** argv) {
  using namespace coexec;
  // Or each sleep would be 50 µs late.
  prctl(PR_SET_TIMERSLACK, 1);
  const std::vector<std::string> words(argv + 1, argv + argc);
  const PacedJob job{words.at(0), 1e-3 * std::stod(words.at(1)), 1e-3 * std::stod(words.at(2)),
                     std::vector<char>(items * std::stoul(words.at(3)), 1),
                     std::stoul(words.at(4))};
  const double cpu_at_best = job.cpu_seconds * static_cast<double>(job.passes);
  std::vector<double> cpu;
  std::vector<double> device;
  std::vector<double> both;
  Timed last;
  for (int round = words.size() > 5 ? std::stoi(words[5]) : 5; round > 0; --round) {
    // A run finds memory cheaper or dearer by what came before it, so the two take turns.
    if (round % 2 == 0) last = run_paced(job, Split::automatic());
    device.push_back(run_paced(job, Split::fixed(100)).seconds);
    if (round % 2 == 1) last = run_paced(job, Split::automatic());
    both.push_back(last.seconds);
    // Where it cannot be the better side, or near it, the time that it was given will do.
    cpu.push_back(cpu_at_best > 4 * device.back() ? cpu_at_best
                                                  : run_paced(job, Split::fixed(0)).seconds);
  }
  std::cout << fmt::format(R"({{"cpu": {}, "device": {}, "auto": {}, "shares": [{:.0f}]}})", cpu,
                           device, both, fmt::join(last.shares, ", "))
            << '\n';
}
