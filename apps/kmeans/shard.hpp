// This rank's part of a fit of one k: its rows, with their labels and sums.
#pragma once

#include "apps/distributed/migration.hpp"
#include "apps/kmeans/assignment.hpp"

namespace coexec::kmeans {

template <Real T>
class Shard {
 public:
  /// `on_move` is as in Context.
  Shard(Dataset<T>& data, std::size_t k, const Options& options,
        std::function<void(std::size_t)> on_move);

  std::span<T> centroids() { return state_->assignment.centroids(); }
  void restart(std::span<const T> centroids) { state_->assignment.restart(centroids); }
  /// Gives each row to its nearest centroid. `more` passes are expected after it.
  void assign(std::size_t more);
  /// Moves each centroid to the mean of its rows on all the ranks.
  Shift update();
  /// Takes rows from slower ranks, if the passes that are left would repay it.
  void rebalance(std::size_t passes_left);
  /// The labels are of the rows that this rank read.
  Labelling summarise();

 private:
  struct Clusters {
    Clusters(Dataset<T>& data, std::size_t k, const Options& options)
        : data(data), totals(data, k), assignment(data, k, options, &totals) {}

    Dataset<T>& data;
    Totals<T> totals;
    Assignment<T> assignment;
  };

  Dataset<T>& home_;
  std::size_t k_;
  const Options& options_;
  std::function<void(std::size_t)> on_move_;
  Migration migration_;
  /// Of the last pass: this rank's, and after update(), each one's.
  std::vector<double> seconds_{0};
  // This rank's rows, once they are no longer those that it read.
  SharedArray<T> values_;
  SharedArray<T> weights_;
  std::optional<Dataset<T>> moved_;
  std::optional<Clusters> state_;
};

}  // namespace coexec::kmeans
