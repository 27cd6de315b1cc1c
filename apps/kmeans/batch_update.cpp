#include "apps/kmeans/batch_update.hpp"

#include "apps/kmeans/splitting.hpp"
#include "apps/kmeans/totals.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/distance/distance.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
class BatchUpdate {
 public:
  BatchUpdate(const Dataset<T>& batch, Measured<T> measured, std::span<T> centroids, Seen& seen)
      : batch_(batch),
        measured_(measured),
        dims_(batch.rows().dims),
        k_(centroids.size() / dims_),
        centroids_(centroids),
        seen_(seen),
        starts_(k_ + 1) {
    for (std::size_t row = 0; row < batch.rows().count; ++row)
      starts_[measured.labels[row]] += batch.weight(row) > 0 ? 1 : 0;
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    members_.resize(starts_.back());
    for (std::size_t row = batch.rows().count; row-- > 0;) {
      if (batch.weight(row) > 0) members_[--starts_[measured.labels[row]]] = {row, no_label, 0};
    }
  }

  // Batch number t ends up with a weight in proportion to t. With equal weights, rows that were
  // given out by the first poor centroids would hold them back for ever.
  BatchSums move_centroids() {
    seen_.weights.resize(k_);
    const auto before = static_cast<double>(seen_.batches++);
    for (double& weight : seen_.weights) weight *= before / (before + 1);
    std::vector<double> movements(k_);
    const std::size_t chunk = light_chunk(dims_ * (8 + 4 * members_.size() / k_));
    batch_.runtime().for_each(k_, chunk, in_standard_mode([&](Range clusters) {
                                Scratch scratch{std::vector<Word>(batch_.layout().stride()),
                                                std::vector<T>(dims_), std::vector<T>(dims_)};
                                for (std::size_t c = clusters.begin; c < clusters.end; ++c)
                                  movements[c] = members(c).empty() ? 0 : move_centroid(c, scratch);
                              }));
    ExactSum inertia;
    for (const Move& member : members_)
      inertia.add_product(batch_.weight(member.row), measured_.distances[member.row]);
    return {inertia.rounded(), weight_of(members_),
            std::accumulate(movements.begin(), movements.end(), 0.0)};
  }

  // In many columns, a centroid that has had few rows is farther from all the others than a mean
  // is, and so never gets more. It does better with half of a heavy cluster's.
  void replace_starved(double mean_distance) {
    std::vector<double>& weights = seen_.weights;
    const double mean =
        std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(k_);
    const std::vector<std::uint32_t> needless = needless_clusters(mean / 4, mean_distance);
    if (needless.empty()) return;

    std::vector<std::pair<std::size_t, std::size_t>> donors;  // With a row off the centroid.
    for (std::size_t cluster = 0; cluster < k_; ++cluster) {
      const std::span own = members(cluster);
      const auto apart =
          std::ranges::find_if(own, [&](Move one) { return measured_.distances[one.row] > 0; });
      if (weights[cluster] >= mean && apart != own.end()) donors.emplace_back(cluster, apart->row);
    }
    std::ranges::stable_sort(donors, std::greater(), [&](auto one) { return weights[one.first]; });
    std::vector<T> values(dims_);
    for (std::size_t i = 0; i < std::min(needless.size(), donors.size()); ++i) {
      const auto [donor, row] = donors[i];
      batch_.rows().copy_row(row, values.data());
      step_towards<T>(centroid(donor), values, 0x1p-6, batch_.metric(), centroid(needless[i]));
      weights[needless[i]] = weights[donor] /= 2;
    }
  }

 private:
  struct Scratch {
    std::vector<Word> sums;
    std::vector<T> mean;
    std::vector<T> moved;
  };

  std::span<T> centroid(std::size_t cluster) const {
    return centroids_.subspan(cluster * dims_, dims_);
  }
  std::span<const Move> members(std::size_t cluster) const {
    return std::span(members_).subspan(starts_[cluster], starts_[cluster + 1] - starts_[cluster]);
  }

  double weight_of(std::span<const Move> rows) const {
    if (!batch_.weighted()) return static_cast<double>(rows.size());
    ExactSum sum;
    for (const Move& member : rows) sum.add(batch_.weight(member.row));
    return sum.rounded();
  }

  /// Returns how far, squared.
  double move_centroid(std::size_t cluster, Scratch& scratch) {
    const std::span rows = members(cluster);
    if (rows.size() == 1) {
      batch_.rows().copy_row(rows[0].row, scratch.mean.data());
    } else {
      std::ranges::fill(scratch.sums, 0);
      move_rows(batch_, rows, scratch.sums.data());
      carry(batch_.layout(), scratch.sums);
      mean<T>(batch_.layout(), scratch.sums, scratch.mean);
    }
    const double weight = weight_of(rows);
    const double total = seen_.weights[cluster] += weight;
    const std::span old = centroid(cluster);
    step_towards<T>(old, scratch.mean, weight / total, batch_.metric(), scratch.moved);
    const double squares =
        std::transform_reduce(old.begin(), old.end(), scratch.moved.begin(), 0.0, std::plus(),
                              [](double a, double b) { return (a - b) * (a - b); });
    std::ranges::copy(scratch.moved, old.begin());
    return squares;
  }

  /// Those that weigh less than `little`, unless they are so far from the rest that they matter.
  std::vector<std::uint32_t> needless_clusters(double little, double mean_distance) const {
    std::vector<std::uint32_t> starved;
    std::vector<std::uint32_t> fed;
    for (std::uint32_t cluster = 0; cluster < k_; ++cluster)
      (seen_.weights[cluster] < little ? starved : fed).push_back(cluster);
    if (starved.empty()) return {};
    const Rows<T> all{centroids_.data(), k_, dims_};
    const std::vector<T> others = gather(all, fed);
    std::vector<Label> nearest(starved.size());
    std::vector<T> distances(starved.size());
    batch_.runtime().for_each(starved.size(), std::max<std::size_t>(32, light_chunk(others.size())),
                              in_standard_mode([&](Range some) {
                                distance_kernels<T>().nearest(
                                    {all, {&starved[some.begin], some.size()}},
                                    rows_of(others, dims_), &nearest[some.begin],
                                    &distances[some.begin]);
                              }));
    std::vector<std::uint32_t> needless;
    for (std::size_t i = 0; i < starved.size(); ++i) {
      if (seen_.weights[starved[i]] * distances[i] < little * mean_distance)
        needless.push_back(starved[i]);
    }
    return needless;
  }

  const Dataset<T>& batch_;
  Measured<T> measured_;
  std::size_t dims_;
  std::size_t k_;
  std::span<T> centroids_;
  Seen& seen_;
  std::vector<std::size_t> starts_;
  std::vector<Move> members_;  ///< The rows with weight, by cluster, as moves into a lone sum.
};

}  // namespace

template <Real T>
BatchSums learn(const Dataset<T>& batch, Measured<T> measured, std::span<T> centroids, Seen& seen,
                bool replaces_starved) {
  BatchUpdate<T> update(batch, measured, centroids, seen);
  const BatchSums sums = update.move_centroids();
  const std::size_t rows = batch.rows().count;
  const std::size_t period = (2 * seen.weights.size() + rows - 1) / rows;
  if (replaces_starved && sums.weight > 0 && seen.batches % period == 0)
    update.replace_starved(sums.inertia / sums.weight);
  return sums;
}

template BatchSums learn(const Dataset<float>&, Measured<float>, std::span<float>, Seen&, bool);
template BatchSums learn(const Dataset<double>&, Measured<double>, std::span<double>, Seen&, bool);

}  // namespace coexec::kmeans
