// Four k-means jobs as release 0.1.0 ran them on an H100 with 16 cores, where its automatic split
// lost to the GPU alone. The simulation must show that loss before it may show it gone.
#include <gtest/gtest.h>

#include <numeric>

#include "tests/runtime/simulation.hpp"

namespace coexec::test {
namespace {

/// In milliseconds. The last pass of each job is the loop `measure`.
struct Recording {
  const char* name;
  std::size_t chunks;
  // With --device none: each pass, and how much longer than with the GPU the host then worked.
  std::vector<double> cpu;
  std::vector<double> after_cpu;
  // With --split 100: each pass, the host's work between them, when the first began, and the whole.
  std::vector<double> gpu;
  double between_passes;
  double gpu_start;
  double gpu_process;
  // With default flags: when the passes began and ended, and the percentage that the GPU ran.
  double default_start;
  double default_end;
  std::vector<double> default_shares;
};

const std::vector<Recording> recordings{
    {.name = "apgas",
     .chunks = 6104,
     .cpu = {443, 248, 139, 148, 141, 133, 132, 129, 129, 126, 121,
             119, 115, 111, 105, 103, 100, 98,  98,  96,  98,  69},
     .after_cpu = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0},
     .gpu = {77.3, 8.8, 7.8, 7.5, 7.1, 6.7, 6.3, 6.5, 6.7, 6.7, 6.8,
             6,    6.5, 5.4, 5.4, 5.2, 5.2, 5.4, 5.3, 4.8, 4.9, 79.9},
     .between_passes = 5,
     .gpu_start = 273,
     .gpu_process = 850,
     .default_start = 55,
     .default_end = 1062,
     .default_shares = {0,  37, 71, 86, 88, 91, 93, 94, 94, 95, 95,
                        95, 95, 95, 95, 95, 96, 96, 96, 96, 96, 21}},
    {.name = "beowulf",
     .chunks = 1587,
     .cpu = {281, 196, 133, 166, 133, 120, 114, 108, 109, 104, 99,
             84,  81,  76,  81,  79,  78,  76,  74,  67,  69,  43},
     .after_cpu = {94, 71, 39, 30, 23, 19, 16, 14, 12, 12, 10, 9, 8, 7, 7, 6, 6, 6, 5, 5, 4, 0},
     .gpu = {101, 5.3, 4.3, 4.1, 3.9, 3.6, 3.4, 3.2, 3.6, 3.6, 3.3,
             3.1, 3,   3.1, 3.2, 2.5, 3.1, 3.2, 2.8, 3,   2.8, 37.2},
     .between_passes = 9,
     .gpu_start = 287,
     .gpu_process = 690,
     .default_start = 77,
     .default_end = 1417,
     .default_shares = {0,  9,  36, 44, 59, 63, 67, 74, 79, 83, 86,
                        87, 89, 90, 91, 92, 93, 94, 95, 95, 96, 30}},
    {.name = "ivf",
     .chunks = 489,
     .cpu = {137, 149, 103, 118, 94, 77, 77, 71, 70, 68, 62, 54, 53, 49,
             47,  46,  43,  44,  40, 43, 45, 45, 39, 34, 33, 33, 14},
     .after_cpu = {21, 18, 9, 7, 5, 4, 4, 3, 3, 2, 2, 2, 2, 1,
                   1,  1,  1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0},
     .gpu = {66.7, 9.4, 5.6, 5.4, 5.4, 5,   5,   5.1, 5.3, 4.9, 5,   5,   5,  4.3,
             4.6,  4.7, 4.6, 4.9, 4.4, 4.8, 4.6, 4.1, 4.4, 3.8, 4.5, 3.9, 7.4},
     .between_passes = 25,
     .gpu_start = 247,
     .gpu_process = 600,
     .default_start = 34,
     .default_end = 711,
     .default_shares = {0,   0,   36,  67,  84,  91,  100, 100, 100, 100, 100, 100, 100, 100,
                        100, 100, 100, 100, 100, 100, 100, 100, 100, 100, 100, 100, 60}},
    {.name = "embed",
     .chunks = 3907,
     .cpu = {4359, 4216, 4014, 3776, 3064, 2576, 2151, 2038, 1797, 1588, 1524, 95},
     .after_cpu = {112, 96, 46, 26, 17, 18, 12, 9, 7, 6, 0, 0},
     .gpu = {389.8, 166.9, 48.2, 45.8, 44.8, 43.4, 42.7, 43, 42, 42.3, 42.6, 11.5},
     .between_passes = 94,
     .gpu_start = 475,
     .gpu_process = 1770,
     .default_start = 262,
     .default_end = 2659,
     .default_shares = {72, 95, 98, 99, 100, 100, 100, 100, 100, 100, 100, 90}}};

/// Made of the runs on one side alone. Only `bandwidth_taken` is fitted to the shared runs.
Machine h100(const Recording& run) {
  // The first pass is an upload, and a search like the second's.
  const double upload = 1e-3 * (run.gpu[0] - run.gpu[1]);
  return {.workers = 16,
          .devices = {{.launch = 30e-6,
                       .upload = upload,
                       .ready_at = 1e-3 * (run.gpu_start - run.default_start),
                       .spins = true,
                       .copiers = 8}},
          .chunks = run.chunks,
          .bandwidth_taken = 0.6,
          .slowdown =
              [&run](std::size_t side, std::size_t pass) {
                return 1e-3 * (side == 0 ? run.cpu[pass] : run.gpu[std::max<std::size_t>(1, pass)]);
              },
          .aftermath = [&run](std::size_t pass) { return 1e-3 * run.after_cpu[pass]; },
          .second_loop = run.gpu.size() - 1};
}

/// Over the process with --split 100, whose start and end any run with the GPU shares.
double over_gpu_alone(const Recording& run, double end_of_passes) {
  const double gpu_end =
      run.gpu_start + run.between_passes + std::reduce(run.gpu.begin(), run.gpu.end());
  return (run.gpu_process + end_of_passes - gpu_end) / run.gpu_process;
}

double end_of(const Recording& run, const std::vector<SimulatedPass>& passes) {
  return run.default_start + run.between_passes + 1e3 * total_seconds(passes);
}

TEST(RecordedRuns, TheirSharesLoseInSimulationAsTheyDidOnTheCard) {
  for (const Recording& run : recordings) {
    Machine machine = h100(run);
    machine.workers_stand_aside = false;
    const auto passes = simulate(machine, scripted(machine, run.default_shares), run.gpu.size());
    const double simulated = over_gpu_alone(run, end_of(run, passes));
    const double measured = over_gpu_alone(run, run.default_end);
    std::printf("%s: %.2f times the GPU alone, and %.2f on the card\n", run.name, simulated,
                measured);
    EXPECT_GT(simulated, 1.3) << run.name;
    EXPECT_NEAR(simulated / measured, 1, 0.15) << run.name;
  }
}

TEST(RecordedRuns, TheAutomaticSplitKeepsUpWithTheGpuAlone) {
  for (const Recording& run : recordings) {
    Machine machine = h100(run);
    // Unless the sums are as large as embed's, the workers now add them up within the pass.
    if (run.name != std::string("embed")) {
      machine.slowdown = [bare = machine.slowdown, after = machine.aftermath](std::size_t side,
                                                                              std::size_t pass) {
        return bare(side, pass) + (side == 0 ? after(pass) : 0);
      };
      machine.aftermath = [](auto) { return 0; };
    }
    const auto passes = simulate(machine, Split::automatic(), run.gpu.size());
    const double simulated = over_gpu_alone(run, end_of(run, passes));
    std::printf("%s: %.2f times the GPU alone\n", run.name, simulated);
    EXPECT_LE(simulated, 1.05) << run.name;
  }
}

}  // namespace
}  // namespace coexec::test
