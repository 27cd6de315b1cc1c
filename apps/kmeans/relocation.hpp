// Relocation of empty clusters, as docs/definitions.md has it.
#pragma once

#include "apps/kmeans/measured.hpp"
#include "apps/kmeans/totals.hpp"

namespace coexec::kmeans {

/// Rows that empty clusters take. The moves number them from 0.
template <Real T>
struct Relocation {
  std::vector<Move> moves;
  std::vector<T> values;
  std::vector<T> weights;
};

/// Gives each of the `empty` clusters, in order, the next farthest row from its centroid, ties to
/// the lowest. The row must have weight and distance, and not be its cluster's last with weight.
/// There may be too few.
template <Real T>
Relocation<T> relocate(const Dataset<T>& data, std::size_t k, Measured<T> measured,
                       std::span<const Label> empty) {
  using Far = std::pair<T, std::size_t>;
  const auto farther = [](Far a, Far b) {
    return std::pair(a.first, b.second) > std::pair(b.first, a.second);
  };
  // Each cluster can hold back one row.
  const std::size_t enough = empty.size() + k;
  std::vector<Far> farthest;
  std::vector<std::size_t> with_weight(k);
  for (std::size_t row = 0; row < data.rows().count; ++row) {
    tend_at(data.runtime(), row);
    if (data.weight(row) == 0) continue;
    ++with_weight[measured.labels[row]];
    if (measured.distances[row] == 0) continue;
    if (farthest.size() == enough) {
      if (!farther({measured.distances[row], row}, farthest.front())) continue;
      std::ranges::pop_heap(farthest, farther);
      farthest.pop_back();
    }
    farthest.emplace_back(measured.distances[row], row);
    std::ranges::push_heap(farthest, farther);
  }

  struct Offer {
    std::size_t row;
    T distance;
    T weight;
    Label from;
  };
  std::vector<Offer> offers;
  for (const auto& [distance, row] : farthest) {
    tend(data.runtime());
    offers.push_back(
        {data.place().own.begin + row, distance, data.weight(row), measured.labels[row]});
  }
  offers = data.ranks().template join<Offer>(offers);
  data.ranks().add_up(with_weight);
  std::ranges::sort(offers, {},
                    [](const Offer& offer) { return std::pair(-offer.distance, offer.row); });

  Relocation<T> relocation;
  std::vector<std::size_t> rows;
  for (const Offer& offer : offers) {
    if (rows.size() == empty.size() || with_weight[offer.from] == 1) continue;
    --with_weight[offer.from];
    relocation.moves.push_back({rows.size(), offer.from, empty[rows.size()]});
    if (data.weighted()) relocation.weights.push_back(offer.weight);
    rows.push_back(offer.row);
  }
  relocation.values = data.fetch(rows);
  return relocation;
}

/// Moves the centroids to the means that they would have after the relocation.
template <Real T>
Shift update_with(Relocation<T> relocation, Totals<T>& totals, std::span<T> centroids,
                  std::size_t dims) {
  const Rows<T> rows = rows_of(relocation.values, dims);
  totals.apply(rows, relocation.weights, relocation.moves);
  const Shift shift = totals.update(centroids);
  // The totals must match the labels, which only a pass changes.
  for (Move& move : relocation.moves) std::swap(move.from, move.to);
  totals.apply(rows, relocation.weights, relocation.moves);
  return shift;
}

}  // namespace coexec::kmeans
