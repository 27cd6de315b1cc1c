// The chunks of one pass, behind one mutex.
//
// Each side has a range: the devices' first, the CPU's last. Devices take from the front of
// theirs and workers from the back, so a chunk tends to stay where its data is. Stealing works on
// the other end.
#pragma once

#include <mutex>
#include <optional>

#include "runtime/schedule/policy.hpp"

namespace coexec::detail {

struct Claim {
  Range chunks;
  Range stolen;  ///< All that the side has just taken from another, `chunks` included.
  double started = 0;
};

class ChunkQueue {
 public:
  /// `policy` is not touched after close().
  ChunkQueue(Policy& policy, Range chunks, const Plan& plan);

  /// Reports the last claim, if there was one, and makes the next.
  std::optional<Claim> next(std::size_t side, const std::optional<Claim>& last, double now);
  void retire(std::size_t side, double now);

  /// Empties the range of a side that has failed, and gives it no more.
  void withdraw(std::size_t side);
  void close();

  Range range(std::size_t side) const;
  std::size_t unclaimed() const;

 private:
  mutable std::mutex mutex_;
  Policy* policy_;
  std::vector<Range> left_;
  std::vector<bool> withdrawn_;
};

}  // namespace coexec::detail
