// A policy decides who runs which chunks: timings in, decisions out. It has no clock, thread or
// OpenCL inside, so tests run it against simulated devices in virtual time.
#pragma once

#include <span>
#include <vector>

#include <coexec/types.hpp>

namespace coexec::detail {

/// Side 0 is the CPU with all its workers. The others are devices.
constexpr std::size_t cpu_side = 0;

/// A side as a pass begins.
struct Offer {
  bool ready = true;
  bool takes_core = false;  ///< Its feeder would displace a CPU worker.
};

struct Plan {
  std::vector<std::size_t> shares;  ///< Chunks for each side.
  std::vector<bool> invited;        ///< Whether to wake it: it may steal though it has no share.
  unsigned workers = 0;
};

struct Steal {
  std::size_t victim = 0;
  std::size_t chunks = 0;  ///< None: the thief has finished the pass.
};

/// The chunks of each side's range that nobody has started.
using Ranges = std::span<const Range>;

/// Times are seconds since the pass began. A device may join after the plan was made.
class Policy {
 public:
  virtual ~Policy() = default;

  virtual Plan plan(Range chunks, std::span<const Offer> sides, unsigned workers) = 0;
  /// How many chunks of its own range, at least one, a worker or device starts now.
  virtual std::size_t claim_size(std::size_t side, Ranges left, double now) = 0;
  /// What a side whose range is empty takes from another.
  virtual Steal steal(std::size_t side, Ranges left, double now) = 0;

  virtual void ran(std::size_t /*side*/, Range /*chunks*/, double /*started*/, double /*now*/) {}
  /// The side, or one of its workers, has handed everything in.
  virtual void retired(std::size_t /*side*/, double /*now*/) {}
  /// The pass ended with no fault, so its timings can be trusted.
  virtual void learn(double /*now*/) {}
};

}  // namespace coexec::detail
