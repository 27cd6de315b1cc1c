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

class ChunkQueue {
 public:
  /// `policy` is not touched after close().
  ChunkQueue(Policy& policy, Range chunks, const Plan& plan);

  void join(std::size_t side, const Offer& offer);
  /// Reports the last claim, if there was one, and makes the next. If that has no chunks, the side
  /// is to ask again at the time that it has `started`.
  std::optional<Claim> next(std::size_t side, const std::optional<Claim>& last, double now);
  /// For a worker that is about to stand aside.
  void report(std::size_t side, const Claim& claim, double now);
  void retire(std::size_t side, double now);
  unsigned call_workers(double now);

  /// Empties the range of a side that has failed, and gives it no more.
  void withdraw(std::size_t side);
  void close();

  Range range(std::size_t side) const;
  std::size_t unclaimed() const;

 private:
  void make_room(std::size_t side);

  mutable std::mutex mutex_;
  Policy* policy_;
  std::vector<Range> left_;
  std::vector<bool> withdrawn_;
};

}  // namespace coexec::detail
