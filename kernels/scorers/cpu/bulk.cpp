#include "kernels/scorers/cpu/bulk.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/common/random.hpp"

namespace coexec {
namespace {

/// Rows, each after its squared distance from some point.
using Ranking = std::vector<std::pair<double, std::size_t>>;

Ranking sample_of(std::size_t rows, std::size_t most) {
  Ranking sample(std::min(rows, most));
  for (std::size_t i = 0; i < sample.size(); ++i)
    sample[i].second = sample.size() == rows ? i : Random(0).below(i, rows);
  return sample;
}

template <Real T>
void rank_by_distance(Ranking& sample, Rows<T> rows, std::span<const T> point) {
  for (auto& [distance, row] : sample) {
    distance =
        std::transform_reduce(point.begin(), point.end(), rows[row].begin(), 0.0, std::plus(),
                              [](double c, double x) { return (x - c) * (x - c); });
  }
  std::ranges::sort(sample);
}

template <Real T>
Bulk<T> cover(Rows<T> rows, Ranking sample) {
  Bulk<T> bulk;
  // The second mean leaves out the farthest rows, which may have dragged the first.
  std::size_t kept = sample.size();
  for (int round = 0; round < 2; ++round) {
    std::vector<double> mean(rows.dims);
    const double share = 1 / static_cast<double>(kept);
    for (std::size_t i = 0; i < kept; ++i) {
      const T* row = rows[sample[i].second].data();
      for (std::size_t j = 0; j < rows.dims; ++j) mean[j] += row[j] * share;
    }
    bulk.centre.assign(mean.begin(), mean.end());
    rank_by_distance<T>(sample, rows, bulk.centre);
    kept = sample.size() - sample.size() / 50;
  }
  bulk.radius =
      std::min(1.25 * std::sqrt(sample.back().first), 4 * std::sqrt(sample[kept - 1].first));
  return bulk;
}

/// The squared distance within which a third of the rows lie, copies of the point apart.
double third_of(const Ranking& sample) {
  const auto apart = std::ranges::upper_bound(sample, 0.0, {}, &Ranking::value_type::first);
  return apart == sample.end() ? 0 : apart[(sample.end() - apart) / 3].first;
}

}  // namespace

template <Real T>
Bulk<T> bulk_of(Rows<T> rows) {
  if (rows.count == 0) return {};
  return cover(rows, sample_of(rows.count, sample_size(rows.dims)));
}

template <Real T>
std::optional<Bulk<T>> core_of(Rows<T> rows, const Bulk<T>& bulk) {
  constexpr std::size_t anchors = 8;
  constexpr double reach = 32;
  const Ranking sample = sample_of(rows.count, 256);
  Ranking best;
  for (std::size_t anchor = 0; anchor < std::min(anchors, sample.size()); ++anchor) {
    Ranking around = sample;
    rank_by_distance(around, rows, rows[sample[anchor * sample.size() / anchors].second]);
    if (best.empty() || third_of(around) < third_of(best)) best = std::move(around);
  }
  if (best.empty()) return std::nullopt;
  const double limit = reach * reach * third_of(best);
  std::erase_if(best, [&](const auto& entry) { return entry.first > limit; });
  Bulk<T> core = cover(rows, std::move(best));
  if (!(core.radius > 0 && core.radius < bulk.radius / 4)) return std::nullopt;
  return core;
}

template Bulk<float> bulk_of(Rows<float>);
template Bulk<double> bulk_of(Rows<double>);
template std::optional<Bulk<float>> core_of(Rows<float>, const Bulk<float>&);
template std::optional<Bulk<double>> core_of(Rows<double>, const Bulk<double>&);

}  // namespace coexec
