// Runs the real policy and queue against simulated processors, in virtual time. Workers and the
// threads that copy for a device compete for the cores and for memory bandwidth.
#pragma once

#include <functional>
#include <limits>

#include "runtime/schedule/policies.hpp"

namespace coexec::test {

struct SimulatedDevice {
  double speed = 1;   ///< Against all the CPU's workers together.
  double launch = 0;  ///< In seconds, as are all times. A pass takes the CPU one.
  double upload = 0;  ///< For all the data, on an idle machine. Each chunk pays the first time.
  double ready_at = 0;
  bool spins = false;    ///< Its feeder takes a core.
  unsigned copiers = 0;  ///< The threads that an upload keeps busy.
};

struct Machine {
  unsigned workers = 4;  ///< One for each core.
  std::vector<SimulatedDevice> devices{1};
  std::size_t chunks = 1024;
  /// Each side's speed varies by this part, in each pass and again in each launch.
  double noise = 0;
  /// While the CPU and a device both have work in a pass, each is this many times slower.
  double contention = 1;
  /// The part of an upload's rate that is lost to the workers' use of memory, when all are running.
  double bandwidth_taken = 0;
  bool one_bus = false;
  bool workers_stand_aside = true;
  /// Of a chunk at this position from 0 to 1. The mean must be 1.
  std::function<double(double)> cost = [](double) { return 1; };
  /// How many times slower a side is in a pass.
  std::function<double(std::size_t side, std::size_t pass)> slowdown = [](auto, auto) { return 1; };
  /// What the host does after a pass, if the CPU has run all of it. Less takes less.
  std::function<double(std::size_t pass)> aftermath = [](auto) { return 0; };
  /// The passes from this one on are another loop's, over the same data.
  std::size_t second_loop = std::numeric_limits<std::size_t>::max();
};

struct SimulatedPass {
  double seconds = 0;  ///< With its aftermath.
  double planned_share = 0;
  double device_share = 0;
  double moved_share = 0;
};

using MakePolicy = std::function<std::unique_ptr<detail::Policy>()>;

/// Throws unless every chunk runs exactly once in each pass.
std::vector<SimulatedPass> simulate(const Machine& machine, const MakePolicy& make,
                                    std::size_t passes);
std::vector<SimulatedPass> simulate(const Machine& machine, Split split, std::size_t passes);
double total_seconds(const std::vector<SimulatedPass>& passes);

/// Gives the devices these percentages, pass by pass, divided by their speeds as only an oracle
/// could. The last holds from then on.
MakePolicy scripted(const Machine& machine, std::vector<double> percents);
/// Over every whole r.
double best_fixed_seconds(const Machine& machine, std::size_t passes);

}  // namespace coexec::test
