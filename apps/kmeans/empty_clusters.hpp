#pragma once

#include "apps/kmeans/assignment.hpp"

namespace coexec::kmeans {

/// Gives each of the `empty` clusters, in order, the next farthest row from its centroid, ties to
/// the lowest. The row must have weight and distance, and not be its cluster's last with weight.
/// There may be too few.
template <Real T>
std::vector<Move> refill(const Dataset<T>& data, std::size_t k, Measured<T> measured,
                         std::span<const Label> empty) {
  const auto farther = [&](std::size_t a, std::size_t b) {
    return std::pair(measured.distances[a], b) > std::pair(measured.distances[b], a);
  };
  // Each cluster can hold back one row.
  const std::size_t enough = empty.size() + k;
  std::vector<std::size_t> farthest;
  std::vector<std::size_t> with_weight(k);
  for (std::size_t row = 0; row < data.rows().count; ++row) {
    if (data.weight(row) == 0) continue;
    ++with_weight[measured.labels[row]];
    if (measured.distances[row] == 0) continue;
    if (farthest.size() == enough) {
      if (!farther(row, farthest.front())) continue;
      std::ranges::pop_heap(farthest, farther);
      farthest.pop_back();
    }
    farthest.push_back(row);
    std::ranges::push_heap(farthest, farther);
  }
  std::ranges::sort_heap(farthest, farther);

  std::vector<Move> moves;
  for (const std::size_t row : farthest) {
    const Label from = measured.labels[row];
    if (moves.size() == empty.size() || with_weight[from] == 1) continue;
    --with_weight[from];
    moves.push_back({row, from, empty[moves.size()]});
  }
  return moves;
}

}  // namespace coexec::kmeans
