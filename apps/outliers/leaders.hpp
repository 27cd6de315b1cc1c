// The strongest rows so far, and what another row must show to be no threat to them.
#pragma once

#include <array>
#include <cmath>

#include <coexec/outliers.hpp>

#include "kernels/distance/list.hpp"
#include "kernels/exact/exact_sum.hpp"

namespace coexec::outliers {

template <Real T>
class Leaders {
 public:
  /// Squared distances, in order. A negative one is not in use.
  using Levels = std::array<T, level_count>;

  explicit Leaders(const Options& options)
      : k_(options.k), top_(options.top), mean_(options.score == Score::mean) {}

  bool full() const { return heap_.size() == top_; }

  /// A row with k neighbours nearer than this cannot be a leader.
  T harmless() const {
    const double key = heap_.front().key;
    // A root, and the mean, each add a rounding. Where the square is denormal it is too rough.
    const auto square = static_cast<T>(key * key * 0.9999);
    return !mean_ ? static_cast<T>(key) : std::isnormal(square) ? square : 0;
  }

  /// Whether a row with k neighbours as near as these could still be a leader.
  bool threatened_by(std::size_t row, std::span<const Neighbour<T>> neighbours) const {
    if (std::isinf(neighbours.back().distance)) return true;
    // The exact mean is slow, and seldom needed. This one is k + 1 roundings from it, which with
    // fewer than 2^31 rows is under 2.4e-7 of its value.
    double rough = 0;
    for (std::size_t i = 0; mean_ && i < k_; ++i)
      rough += std::sqrt(neighbours[i].distance) / static_cast<double>(k_);
    if (mean_ && std::abs(rough - heap_.front().key) > 1e-6 * rough)
      return rough > heap_.front().key;
    return stronger(entry_for(row, neighbours), heap_.front());
  }

  /// `neighbours` are the row's k nearest.
  void offer(std::size_t row, std::span<const Neighbour<T>> neighbours) {
    const Entry entry = entry_for(row, neighbours);
    if (full()) {
      if (!stronger(entry, heap_.front())) return;
      std::ranges::pop_heap(heap_, stronger);
      heap_.pop_back();
    }
    heap_.push_back(entry);
    std::ranges::push_heap(heap_, stronger);
  }

  /// For the kth distance: just under the weakest's, and equal to it. For the mean, the weakest's
  /// own neighbours show how distances spread here.
  Levels levels() const {
    const Entry& weakest = heap_.front();
    const auto [near, middle, far] = weakest.quantiles;
    if (!mean_) return {std::nextafter(far, T{-1}), far, -1, -1};
    // Any levels are sound. One just under the mean rules out a row with k neighbours within it.
    Levels levels{near, middle, far, static_cast<T>(weakest.key * weakest.key) * T(0.9999)};
    std::ranges::sort(levels);
    return levels;
  }

  /// Whether a row with at least `counts` other rows within levels() cannot be a leader.
  bool rule_out(std::size_t row, const Levels& levels,
                const std::array<std::size_t, level_count>& counts) const {
    if (!mean_) return counts[0] >= k_ || (counts[1] >= k_ && row > heap_.front().row);
    double sum = 0;
    std::size_t counted = 0;
    for (std::size_t level = 0; level < level_count; ++level) {
      const std::size_t within = std::clamp(counts[level], counted, k_);
      sum += static_cast<double>(within - counted) * std::sqrt(levels[level]);
      counted = within;
    }
    // Whatever k is, the sum, the quotient and the row's own key take under ten roundings: 1e-15.
    return counted == k_ && sum / static_cast<double>(k_) * (1 + 1e-12) < heap_.front().key;
  }

  std::vector<Outlier> finish() {
    std::ranges::sort_heap(heap_, stronger);
    std::vector<Outlier> outliers;
    for (const Entry& entry : heap_)
      outliers.push_back({entry.row, mean_ ? entry.key : std::sqrt(static_cast<T>(entry.key))});
    return outliers;
  }

 private:
  struct Entry {
    double key = 0;  ///< The mean, or the squared kth distance.
    std::size_t row = 0;
    std::array<T, 3> quantiles{};
  };

  static bool stronger(const Entry& a, const Entry& b) {
    return std::pair(a.key, b.row) > std::pair(b.key, a.row);
  }

  Entry entry_for(std::size_t row, std::span<const Neighbour<T>> neighbours) const {
    return {mean_ ? mean_of(neighbours) : neighbours.back().distance,
            row,
            {neighbours[k_ / 8].distance, neighbours[k_ / 3].distance, neighbours.back().distance}};
  }

  double mean_of(std::span<const Neighbour<T>> neighbours) const {
    ExactSum sum;
    for (const Neighbour<T>& neighbour : neighbours) sum.add(std::sqrt(neighbour.distance));
    return sum.over<double>(ExactSum(static_cast<double>(k_)));
  }

  std::size_t k_;
  std::size_t top_;
  bool mean_;
  std::vector<Entry> heap_;  ///< The weakest is first.
};

}  // namespace coexec::outliers
