// This rank's part of a fit of one k: its rows, with their labels and sums.
//
// A rank gives up rows by ending its passes sooner, and runs those that it gains in passes of their
// own. So a move touches no row that stays, on the host or on a device.
#pragma once

#include <deque>

#include "apps/distributed/migration.hpp"
#include "apps/kmeans/assignment.hpp"

namespace coexec::kmeans {

template <Real T>
class Shard {
 public:
  /// `on_move` is as in Context.
  Shard(Dataset<T>& data, std::size_t k, const Options& options,
        std::function<void(std::size_t)> on_move);

  std::span<T> centroids();
  void restart(std::span<const T> centroids);
  /// Leaves the memory of its filter to the result, and to the seeding of another start.
  void release() { assignment_.release(); }
  /// Gives each row to its nearest centroid. `more` passes are expected after it.
  void assign(std::size_t more);
  /// Moves each centroid to the mean of its rows on all the ranks.
  Shift update();
  /// Takes rows from slower ranks, if the passes that are left would repay it.
  void rebalance(std::size_t passes_left);
  /// Moves rows until each rank has its share.
  SharedArray<T> arriving_rows() const;
  void deal(const Shares& shares);
  /// The labels are of the rows that this rank read.
  Labelling summarise();

 private:
  /// The rows that came in one move.
  struct Lot {
    Lot(const Shard& shard, SharedArray<T> rows, SharedArray<T> row_weights);

    SharedArray<T> values;
    SharedArray<T> weights;
    Dataset<T> data;
    Totals<T> totals;
    Assignment<T> assignment;
  };

  void pass(std::size_t more, bool may_reside);
  Shift update_on_host();
  /// After a pass from centroids that a lost device had gone beyond.
  void catch_up();
  std::size_t borrowed() const;
  /// Of the rows that this rank read, wherever they are.
  Measured<T> measure();

  Dataset<T>& home_;
  std::size_t k_;
  const Options& options_;
  std::function<void(std::size_t)> on_move_;
  Migration migration_;
  Balancer balancer_;
  /// Of the last pass: this rank's, and after update(), each one's.
  std::vector<double> seconds_{0};
  std::size_t more_ = 0;  ///< Passes that were expected after the last.
  Totals<T> totals_;
  Assignment<T> assignment_;
  std::deque<Lot> lots_;
};

}  // namespace coexec::kmeans
