#include "apps/cli/commands/kmeans/silhouette.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "kernels/distance/distance.hpp"

namespace coexec::kmeans {

Silhouette::Silhouette(Runtime runtime, Rows<double> rows)
    : runtime_(std::move(runtime)), distances_(rows.count * rows.count) {
  runtime_.for_each(rows.count, 256, [&](Range some) {
    const std::span out =
        std::span(distances_).subspan(some.begin * rows.count, some.size() * rows.count);
    distance_kernels<double>().all_pairs(rows, rows.slice(some), out.data());
    for (double& distance : out) distance = std::sqrt(distance);
  });
}

std::optional<double> Silhouette::operator()(std::span<const Label> labels) const {
  const std::size_t count = labels.size();
  std::vector<double> members(std::ranges::max(labels) + 1);
  for (const Label label : labels) ++members[label];
  if (members[labels[0]] == static_cast<double>(count)) return std::nullopt;

  // A distance is the same both ways, so a few rows' sums can grow side by side.
  constexpr std::size_t side_by_side = 64;
  std::vector<double> scores(count);
  runtime_.for_each(count, side_by_side, [&](Range some) {
    std::vector<double> sums(members.size() * side_by_side);
    for (std::size_t j = 0; j < count; ++j) {
      double* sum = &sums[labels[j] * side_by_side];
      std::transform(sum, sum + some.size(), &distances_[j * count + some.begin], sum, std::plus());
    }
    for (std::size_t i = some.begin; i < some.end; ++i) {
      const auto own = static_cast<std::size_t>(labels[i]);
      if (members[own] == 1) continue;
      const auto sum = [&](std::size_t cluster) {
        return sums[cluster * side_by_side + i - some.begin];
      };
      const double within = sum(own) / (members[own] - 1);
      double between = std::numeric_limits<double>::infinity();
      for (std::size_t other = 0; other < members.size(); ++other) {
        if (other != own && members[other] > 0)
          between = std::min(between, sum(other) / members[other]);
      }
      if (within != between) scores[i] = (between - within) / std::max(within, between);
    }
  });
  return std::accumulate(scores.begin(), scores.end(), 0.0) / static_cast<double>(count);
}

double adjusted_rand_index(std::span<const Label> first, std::span<const Label> second) {
  // Of rows that are together: each row makes one with those of its kind before it.
  const auto pairs = [&](auto kind_of) {
    std::map<std::pair<Label, Label>, double> seen;
    double total = 0;
    for (std::size_t row = 0; row < first.size(); ++row) total += seen[kind_of(row)]++;
    return total;
  };
  const double in_first = pairs([&](std::size_t row) { return std::pair(first[row], 0); });
  const double in_second = pairs([&](std::size_t row) { return std::pair(0, second[row]); });
  const double in_both = pairs([&](std::size_t row) { return std::pair(first[row], second[row]); });
  if (in_both == in_first && in_both == in_second) return 1;
  const auto rows = static_cast<double>(first.size());
  const double by_chance = in_first * in_second / (rows * (rows - 1) / 2);
  return (in_both - by_chance) / ((in_first + in_second) / 2 - by_chance);
}

}  // namespace coexec::kmeans
