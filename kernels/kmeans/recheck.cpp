#include "kernels/kmeans/recheck.hpp"

#include <algorithm>

#include "kernels/distance/distance.hpp"

namespace coexec {

template <Real T>
void recheck(const Panel& panel, const Batch& batch, Rows<T> rows, Rows<T> centroids,
             std::span<const std::uint32_t> doubtful, std::span<const std::uint32_t> out_of_range) {
  const auto overrule = [&](std::size_t row, Label label) {
    // The bounds were made for the filter's choice. An open group has them made again.
    if (label != batch.labels[row]) batch.lower(row, panel.group_of[batch.labels[row]]) = 0;
    batch.labels[row] = label;
  };
  // A lone pair costs about as much as this many in a tiled search of every centroid.
  constexpr std::size_t pair_cost = 12;
  const std::size_t longest_list = panel.k / pair_cost;

  std::vector<std::uint32_t> hard(out_of_range.begin(), out_of_range.end());
  std::vector<std::uint32_t> pair_rows;
  std::vector<Label> candidates;
  for (const std::uint32_t row : doubtful) {
    if (std::ranges::binary_search(out_of_range, row)) continue;
    if (longest_list > 2) yinyang_kernels().shortlist(panel, batch, row, candidates);
    if (longest_list > 2 && candidates.size() - pair_rows.size() <= longest_list) {
      pair_rows.resize(candidates.size(), row);
    } else {
      candidates.resize(pair_rows.size());
      hard.push_back(row);
    }
  }

  if (!pair_rows.empty()) {
    std::vector<T> distances(pair_rows.size());
    distance_kernels<T>().paired({rows, pair_rows}, centroids, candidates.data(), distances.data());
    for (std::size_t i = 0; i < pair_rows.size();) {
      const std::uint32_t row = pair_rows[i];
      std::pair best{distances[i], candidates[i]};
      for (; i < pair_rows.size() && pair_rows[i] == row; ++i) {
        best = std::min(best, {distances[i], candidates[i]});
      }
      overrule(row, best.second);
    }
  }
  if (!hard.empty()) {
    std::vector<Label> labels(hard.size());
    distance_kernels<T>().nearest({rows, hard}, centroids, labels.data(), nullptr);
    for (std::size_t i = 0; i < hard.size(); ++i) overrule(hard[i], labels[i]);
  }
}

template void recheck(const Panel&, const Batch&, Rows<float>, Rows<float>,
                      std::span<const std::uint32_t>, std::span<const std::uint32_t>);
template void recheck(const Panel&, const Batch&, Rows<double>, Rows<double>,
                      std::span<const std::uint32_t>, std::span<const std::uint32_t>);

}  // namespace coexec
