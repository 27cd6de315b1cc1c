// The update of an iteration whose labels come from some other search than Lloyd's.
#pragma once

#include "apps/kmeans/relocation.hpp"
#include "kernels/kmeans/batch.hpp"

namespace coexec::kmeans {

template <Real T>
class Means {
 public:
  Means(const Dataset<T>& data, std::size_t k)
      : data_(data),
        k_(k),
        totals_(data, k),
        summed_(data.runtime().template allocate<Label>(data.rows().count)) {}

  /// Moves each centroid to the mean of its rows on all the ranks. Between calls, the centroids
  /// must stay as it left them.
  Shift update(Measured<T> measured, std::span<T> centroids) {
    sum(measured.labels);
    totals_.allreduce(0, {});
    const std::vector<Label> empty = totals_.empty_clusters();
    Relocation<T> relocation;
    if (!empty.empty()) relocation = relocate<T>(data_, k_, measured, empty);
    relocated_ = relocation.moves;
    return update_with(std::move(relocation), totals_, centroids, data_.rows().dims);
  }
  /// The clusters that were empty in the last update, and those that they took a row from.
  std::span<const Move> relocated() const { return relocated_; }

 private:
  void sum(std::span<const Label> labels) {
    const bool cold = std::exchange(cold_, false);
    totals_.begin(cold);
    data_.runtime().for_each(data_.rows().count, data_.cut_to_memory(batch_rows, block_rows),
                             in_standard_mode([&](const Chunk& rows) {
                               const std::span before(&summed_[rows.begin], rows.size());
                               if (cold) std::ranges::fill(before, no_label);
                               std::vector<Move> moves;
                               list_moves(rows.begin, before, &labels[rows.begin], moves);
                               totals_.record(rows.worker, moves);
                               std::copy_n(&labels[rows.begin], rows.size(), before.begin());
                             }));
    totals_.finish({});
  }

  const Dataset<T>& data_;
  std::size_t k_;
  Totals<T> totals_;
  SharedArray<Label> summed_;  ///< The labels that the totals hold.
  bool cold_ = true;
  std::vector<Move> relocated_;
};

}  // namespace coexec::kmeans
