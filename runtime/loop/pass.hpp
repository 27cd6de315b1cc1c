// What the workers and the feeders of one pass share. A feeder that was left behind may keep it
// alive long after the loop has gone.
#pragma once

#include "runtime/device/device_set.hpp"
#include "runtime/schedule/chunk_queue.hpp"

namespace coexec::detail {

struct PassSetup {
  Range items;
  std::size_t chunk = 1;
  bool cold = false;
  bool trace = false;
  double start = 0;  ///< On the runtime's clock.
  Arrays caches;
  std::shared_ptr<const DeviceList> devices;
  unsigned cores = 1;
  unsigned workers = 1;
  bool weighs_moves = false;  ///< Whether the policy does.
  Arrays lasting;             ///< As LastingArrays gives them.

  /// Chunks are numbered from item 0, so that they mean the same in a pass over a sub-range.
  Range chunks() const { return {items.begin / chunk, divide_up(items.end, chunk)}; }
  Range items_of(Range chunks) const {
    return overlap(items, {chunks.begin * chunk, chunks.end * chunk});
  }
};

class Pass {
 public:
  Pass(PassSetup setup, Policy& policy, const Plan& plan)
      : setup_(std::move(setup)), queue_(policy, setup_.chunks(), plan) {}

  const PassSetup& setup() const { return setup_; }
  ChunkQueue& queue() { return queue_; }
  double now() const { return seconds_since(began_); }

  /// Starts no more chunks. The first failure is the one that the caller sees.
  void stop(std::exception_ptr failure = nullptr);
  bool stopped() const { return stopped_; }
  /// Once the pass has ended. A feeder may be the last to hold the pass, and the caller's exception
  /// must not be destroyed on its thread, at some later time.
  std::exception_ptr take_failure();
  /// Whether it has been stopped for so long that a device should no longer be waited for.
  bool out_of_grace() const;

  /// Lets a stopped pass end without a device that is still building. The device is kept, and
  /// writes only its own memory meanwhile.
  void dismiss(Device& device, std::size_t side);
  /// As Device::host_access, but throws Cancelled once a device has been dismissed.
  [[nodiscard]] HostAccess host_access(Device& device) const;

  /// Brings the caches of `items` to the host from every device but `keep`. If that fails, stops
  /// the pass and returns false.
  bool recall(Range items, Location keep);

  /// Those that have been started, and have not run dry.
  std::atomic<unsigned> workers = 0;
  /// While it lives, data is moving to a device, and workers leave it this many cores.
  class Loan {
   public:
    Loan(Pass& pass, unsigned cores);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

   private:
    Pass& pass_;
    unsigned cores_;
  };
  bool core_is_lent(unsigned worker) const { return lent_ > 0 && worker + lent_ >= setup_.cores; }
  /// Whether data has been moving at any time since then.
  bool moved_since(double time) const { return loans_ > 0 || last_return_ > time; }
  /// Until the worker's core has been free for `linger` seconds, since one upload tends to follow
  /// another. Or until it has no chunks, or waiting could be for ever.
  void stand_aside(unsigned worker, double linger, const std::atomic<bool>& cancelled);

  /// False if the pass is over. Otherwise it is not over until the side leaves or is lost.
  bool join(std::size_t side);
  void leave(std::size_t side);
  bool present(std::size_t side) const;
  /// Ends the pass if nothing is unclaimed and every device has left.
  bool try_to_end();
  EventCount& changed() { return changed_; }

  /// These items' results are with the host for good.
  void commit(Range items);
  Intervals committed() const;
  void record(std::size_t side, const SideStats& stats, std::span<const Span> spans);
  /// Moves what was recorded into `stats`.
  void report(PassStats& stats);

 private:
  const PassSetup setup_;
  const Clock::time_point began_ = Clock::now();
  ChunkQueue queue_;
  std::atomic<unsigned> lent_ = 0;
  std::atomic<unsigned> loans_ = 0;
  std::atomic<double> last_return_ = 0;
  EventCount returned_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> dismissed_ = false;
  EventCount changed_;

  mutable std::mutex mutex_;
  std::exception_ptr failure_;
  Clock::time_point grace_ = Clock::time_point::max();
  bool ended_ = false;
  std::vector<std::size_t> present_;
  Intervals committed_;
  std::vector<SideStats> sides_;
  std::vector<Span> spans_;
};

}  // namespace coexec::detail
