// Shares out a pass for the sake of all the passes that are left. Moving a chunk's data costs once,
// and gains in each of them.
#pragma once

#include <limits>

#include "runtime/schedule/side_model.hpp"

namespace coexec::detail {

constexpr double never = std::numeric_limits<double>::infinity();
/// A move must promise this many times its cost.
constexpr double move_margin = 1.03;

/// Which sides take part.
using Team = std::vector<bool>;

enum class Moves {
  none,       ///< Each device keeps to the chunks that it holds.
  alongside,  ///< Devices move what they can while the CPU works, and all finish together.
  at_once,    ///< They move all that later passes want, however long this one then takes.
};

struct Forecast {
  std::vector<std::size_t> shares;
  Moves moves = Moves::none;
  double seconds = never;       ///< Of this pass.
  double mean_seconds = never;  ///< Of the passes that are left.
};

struct Planner {
  /// The shares with which the team ends the job soonest.
  Forecast forecast(const Team& team, unsigned workers) const;
  /// Those with which it finishes together: this pass for `alongside`, and otherwise later ones.
  Forecast balance(const Team& team, unsigned workers, Moves moves) const;
  /// How many of `wanted`, from the front, a device may commit to. A move that would barely repay
  /// itself is made in steps, so that it can stop if the bus proves slower than it seemed.
  std::size_t prudent_count(std::size_t side, Range wanted) const;
  /// Whether moving a chunk there, at this many times its cost, would barely repay itself.
  bool marginal(std::size_t side, double weight) const;
  /// What it takes to fetch from the devices what the CPU needs for its last `share` chunks.
  double return_seconds(std::size_t share) const;
  /// The longest run of chunks that a device holds, unless it has only been timed on them.
  Range home(std::size_t side) const;
  /// A device is timed on one chunk, and then on this many. Those of several are moved again.
  std::size_t timing_chunks() const;

  std::span<const SideModel> sides;
  std::span<const std::size_t> order;  ///< Of the devices' ranges.
  Range chunks;
  double passes = 1;
};

inline Range front_of(Range range, std::size_t count) { return {range.begin, range.begin + count}; }
inline Range back_of(Range range, std::size_t count) { return {range.end - count, range.end}; }

/// The largest count up to `most` for which `holds`, which must be true up to some count and no
/// further.
template <class Holds>
std::size_t largest_count(std::size_t most, Holds holds) {
  std::size_t low = 0;
  while (low < most) {
    const std::size_t middle = (low + most + 1) / 2;
    if (holds(middle)) {
      low = middle;
    } else {
      most = middle - 1;
    }
  }
  return low;
}

}  // namespace coexec::detail
