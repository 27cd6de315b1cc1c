// Each cluster's exact sums, kept up to date from the rows that move.
#pragma once

#include "apps/kmeans/dataset.hpp"
#include "kernels/kmeans/device_lloyd.hpp"

namespace coexec::kmeans {

/// How far the centroids moved.
struct Shift {
  double squares = 0;
  bool any = false;  ///< A step can be too small to square.
};

/// As apply_moves(), for rows that may be narrow.
template <Real T>
void move_rows(const Dataset<T>& data, std::span<const Move> moves, Word* sums);

template <Real T>
class Totals {
 public:
  Totals(const Dataset<T>& data, std::size_t k);

  // A pass.
  void begin(bool cold);
  void record(unsigned worker, std::span<const Move> moves);
  void finish(std::span<const Parcel> parcels);

  /// Adds up these sums and this rank's `others` over the ranks, in one exchange that also gives
  /// each rank's `seconds`. What follows is about those.
  std::vector<double> allreduce(double seconds, std::span<const Totals* const> others);
  /// Moves a few rows at once.
  void apply(Rows<T> rows, std::span<const T> weights, std::span<const Move> moves);
  /// Those with no weight, in order.
  std::vector<Label> empty_clusters() const;
  /// Moves the centroids of the clusters that have changed to their means.
  Shift update(std::span<T> centroids);

 private:
  /// A worker lists its moves by bucket of clusters, and each bucket is then summed by one worker.
  /// Once it has many, it sums the rest at once, in order and with no list, into a set of its own.
  struct alignas(64) Worker {
    std::vector<std::vector<Move>> by_bucket;
    std::size_t moves = 0;
    SharedArray<Word> sums;  ///< Zero between passes.
  };

  bool sums_alone(const Worker& worker) const { return worker.moves > most_listed_; }
  std::span<Word> words(std::size_t cluster) const {
    return {&words_[cluster * data_.layout().stride()], data_.layout().stride()};
  }
  std::span<Word> shared(std::size_t cluster) const {
    return {&shared_[cluster * data_.layout().stride()], data_.layout().stride()};
  }
  void add(std::size_t cluster, const Word* changes);
  void mark(std::span<const Move> moves);

  const Dataset<T>& data_;
  std::size_t k_;
  SharedArray<Word> words_;
  SharedArray<Word> shared_;         ///< The same array, for one rank.
  std::vector<std::uint8_t> stale_;  ///< Whether a centroid is not the mean of its sums.
  bool cold_ = true;
  std::size_t most_listed_;
  std::size_t bucket_size_;
  std::vector<Worker> workers_;
};

}  // namespace coexec::kmeans
