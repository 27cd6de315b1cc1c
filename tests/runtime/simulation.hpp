// Runs the real policy and queue against simulated processors, in virtual time.
#pragma once

#include <functional>

#include "runtime/schedule/policies.hpp"

namespace coexec::test {

struct SimulatedDevice {
  double speed = 1;   ///< Against all the CPU's workers together.
  double launch = 0;  ///< In units of a pass on the CPU alone, as are all times.
  double upload = 0;  ///< For all the data. Each chunk pays the first time.
  double ready_at = 0;
  bool spins = false;  ///< Its feeder takes a core.
};

struct Machine {
  unsigned workers = 4;
  std::vector<SimulatedDevice> devices{1};
  std::size_t chunks = 1024;
  double noise =
      0;  ///< Each side's speed varies by this part, in each pass and again in each launch.
  /// While the CPU and a device both have work in a pass, each is this many times slower.
  double contention = 1;
  /// Of a chunk at this position from 0 to 1. The mean must be 1.
  std::function<double(double)> cost = [](double) { return 1; };
  /// How many times slower a side is in a pass.
  std::function<double(std::size_t side, std::size_t pass)> slowdown = [](auto, auto) { return 1; };
};

struct SimulatedPass {
  double seconds = 0;
  double planned_share = 0;
  double device_share = 0;
};

/// Throws unless every chunk runs exactly once in each pass.
std::vector<SimulatedPass> simulate(const Machine& machine, detail::Policy& policy,
                                    std::size_t passes);

double total_seconds(const Machine& machine, Split split, std::size_t passes);
/// Over every whole r, with the devices' part divided by their speeds.
double best_fixed_seconds(const Machine& machine, std::size_t passes);

}  // namespace coexec::test
