// A policy decides who runs which chunks: timings in, decisions out. It has no clock, thread or
// OpenCL inside, so tests run it against simulated devices in virtual time.
#pragma once

#include <span>
#include <vector>

#include "runtime/base/intervals.hpp"

namespace coexec::detail {

/// Side 0 is the CPU with all its workers. The others are devices.
constexpr std::size_t cpu_side = 0;

/// A side as a pass begins, or as it joins. All but the first are for devices.
struct Offer {
  bool ready = true;
  unsigned displaces = 0;   ///< Workers whose cores it needs for as long as it takes part.
  Intervals held;           ///< The chunks whose data has moved there.
  double move_seconds = 0;  ///< A forecast, for the data of any other chunk.
  double move_toll = 0;     ///< The part of the workers that stand aside meanwhile.
  double only_copy = 0;     ///< The part of that data which would have to come back for the CPU.
  double speed = 0;         ///< Against the CPU, in an earlier loop over this data. 0 if unknown.
};

/// What a pass is planned from.
struct Outlook {
  Range chunks;
  std::span<const Offer> sides;
  unsigned workers = 1;
  std::size_t passes = 1;  ///< That are likely over this data, with this one.
};

struct Plan {
  std::vector<std::size_t> shares;  ///< Chunks for each side.
  std::vector<bool> invited;        ///< Whether to wake it: it may steal though it has no share.
  unsigned workers = 0;
  std::vector<std::size_t> order;  ///< Of the devices' ranges, if not by number.
};

struct Steal {
  std::size_t victim = 0;
  std::size_t chunks = 0;  ///< None: the thief has finished the pass,
  double again = 0;        ///< unless it is a device that is to ask again at this time.
};

/// Chunks that one worker or device runs in one go.
struct Claim {
  Range chunks;  ///< None while it is to wait.
  Range stolen;  ///< All that the side has just taken from another, `chunks` included.
  double started = 0;
  double moving = 0;     ///< The seconds of it that went to moving data that stays on the device.
  bool crowded = false;  ///< A worker's, which ran beside a move and so may have been slowed.
};

/// How long a worker that has stood aside waits for the next upload, if its claim took this long.
/// It could not be called back from another.
inline double linger_after(double claim_seconds) { return std::min(claim_seconds / 2, 1e-3); }

/// The chunks of each side's range that nobody has started.
using Ranges = std::span<const Range>;

/// Times are seconds since the pass began.
class Policy {
 public:
  virtual ~Policy() = default;

  virtual Plan plan(const Outlook& outlook) = 0;
  /// A device that was not ready for the plan is now.
  virtual void join(std::size_t /*side*/, const Offer& /*offer*/) {}
  /// How many chunks of its own range a worker or device starts now. Only a worker may be given
  /// none, and the policy then calls workers again.
  virtual std::size_t claim_size(std::size_t side, Ranges left, double now) = 0;
  /// When a device has run dry. May give the front of the CPU's range to devices that have none.
  virtual void deal(std::span<Range> /*left*/, double /*now*/) {}
  /// What a side whose range is empty takes from another.
  virtual Steal steal(std::size_t side, Ranges left, double now) = 0;
  /// Asked now and then while no worker runs: how many should start.
  virtual unsigned call_workers(Ranges /*left*/, double /*now*/) { return 0; }

  virtual void ran(std::size_t /*side*/, const Claim& /*claim*/, double /*now*/) {}
  /// The side, or one of its workers, has handed everything in.
  virtual void retired(std::size_t /*side*/, double /*now*/) {}
  /// The pass ended with no fault, so its timings can be trusted.
  virtual void learn(double /*now*/) {}
  /// The device that should have all of every pass, if that saves the job `seconds` in each.
  /// Otherwise the CPU's side.
  virtual std::size_t favourite(const Outlook& /*outlook*/, double /*seconds*/) const {
    return cpu_side;
  }
  /// A device's against the CPU's, once its data has moved. 0 until both have been timed.
  virtual double speed(std::size_t /*side*/) const { return 0; }
};

}  // namespace coexec::detail
