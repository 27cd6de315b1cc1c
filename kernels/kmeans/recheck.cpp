#include "kernels/kmeans/recheck.hpp"

#include <algorithm>

#include "kernels/distance/stored.hpp"
#include "kernels/kmeans/effort.hpp"

namespace coexec {

template <Real T>
std::size_t recheck(const Panel& panel, const Batch& batch, StoredRows<T> rows, Rows<T> centroids,
                    std::span<const std::uint32_t> doubtful,
                    std::span<const std::uint32_t> out_of_range) {
  const auto overrule = [&](std::size_t row, Label label) {
    // The bounds were made for the filter's choice. An open group has them made again.
    if (label != batch.labels[row]) batch.lower(row, panel.group_of[batch.labels[row]]) = 0;
    batch.labels[row] = label;
  };
  const std::size_t longest_list = panel.k / lone_pair_cost;
  // A shortlist scores one centroid at a time, which for narrow rows is far slower than a search.
  const std::size_t group_cost = panel.group_size * (1 + 160 / (panel.dims + 4));
  std::size_t cost = 0;

  std::vector<std::uint32_t> hard(out_of_range.begin(), out_of_range.end());
  std::vector<std::uint32_t> pair_rows;
  std::vector<Label> candidates;
  for (const std::uint32_t row : doubtful) {
    if (std::ranges::binary_search(out_of_range, row)) continue;
    std::size_t listing = 0;
    for (std::size_t group = 0; group < panel.groups; ++group)
      listing += batch.lower(row, group) <= batch.upper(row) ? group_cost : 0;
    const bool listed = longest_list > 2 && listing <= panel.k / 2;
    if (listed) yinyang_kernels().shortlist(panel, batch, row, candidates);
    cost += listed ? listing : 0;
    if (listed && candidates.size() - pair_rows.size() <= longest_list) {
      pair_rows.resize(candidates.size(), row);
    } else {
      candidates.resize(pair_rows.size());
      hard.push_back(row);
    }
  }

  if (!pair_rows.empty()) {
    std::vector<T> distances(pair_rows.size());
    StoredSelection<T>(rows, pair_rows).paired(centroids, candidates.data(), distances.data());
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
    StoredSelection<T>(rows, hard).nearest(centroids, labels.data(), nullptr);
    for (std::size_t i = 0; i < hard.size(); ++i) overrule(hard[i], labels[i]);
  }
  // A hard row is gathered, and no bound spares it the filter's search either.
  return cost + pair_rows.size() * lone_pair_cost + hard.size() * (2 * panel.k + 16);
}

template std::size_t recheck(const Panel&, const Batch&, StoredRows<float>, Rows<float>,
                             std::span<const std::uint32_t>, std::span<const std::uint32_t>);
template std::size_t recheck(const Panel&, const Batch&, StoredRows<double>, Rows<double>,
                             std::span<const std::uint32_t>, std::span<const std::uint32_t>);

}  // namespace coexec
