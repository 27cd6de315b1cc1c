#include "apps/kmeans/merging.hpp"

#include "apps/kmeans/splitting.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/distance/distance.hpp"

namespace coexec::kmeans {
namespace {

struct Merger {
  double cost = std::numeric_limits<double>::infinity();
  std::size_t from = 0;
  std::size_t into = 0;
};

double part_of_both(double own, double other) { return own > 0 ? own / (own + other) : 0; }

/// Each cluster's cheapest, by Ward's (1963) rise in the inertia. That needs no pass over the rows,
/// unlike the distances to second centroids by which Fritzke removes them.
template <Real T>
std::vector<Merger> cheapest_mergers(const Runtime& runtime, Rows<T> centroids,
                                     std::span<const double> weights) {
  constexpr std::size_t together = 32;
  std::vector<Merger> mergers(centroids.count);
  const std::size_t chunk = std::max(together, light_chunk(centroids.values().size()));
  runtime.for_each(
      centroids.count, chunk, in_standard_mode([&](Range some) {
        std::vector<T> distances(some.size() * centroids.count);
        distance_kernels<T>().all_pairs(centroids.slice(some), centroids, distances.data());
        for (std::size_t into = 0, at = 0; into < centroids.count; ++into) {
          for (std::size_t from = some.begin; from < some.end; ++from, ++at) {
            const double cost =
                part_of_both(weights[from], weights[into]) * weights[into] * distances[at];
            if (from != into && cost < mergers[from].cost) mergers[from] = {cost, from, into};
          }
        }
      }));
  std::ranges::stable_sort(mergers, {}, &Merger::cost);
  return mergers;
}

}  // namespace

template <Real T>
std::vector<T> merge(const Dataset<T>& data, std::vector<T> centroids, std::vector<double> weights,
                     std::size_t k) {
  enum class Fate { untouched, grown, gone };
  const std::size_t dims = data.rows().dims;
  while (weights.size() > k) {
    const Rows<T> all = rows_of(centroids, dims);
    std::vector fates(all.count, Fate::untouched);
    std::size_t left = all.count;
    for (const auto& [cost, from, into] : cheapest_mergers<T>(data.runtime(), all, weights)) {
      if (left == k || fates[from] != Fate::untouched || fates[into] == Fate::gone) continue;
      step_towards<T>(all[into], all[from], part_of_both(weights[from], weights[into]),
                      data.metric(), {&centroids[into * dims], dims});
      weights[into] += weights[from];
      fates[from] = Fate::gone;
      fates[into] = Fate::grown;
      --left;
    }
    std::vector<std::size_t> kept;
    for (std::size_t cluster = 0; cluster < all.count; ++cluster) {
      if (fates[cluster] != Fate::gone) kept.push_back(cluster);
    }
    centroids = gather(all, kept);
    weights = gather(rows_of(weights, 1), kept);
  }
  return centroids;
}

template std::vector<float> merge(const Dataset<float>&, std::vector<float>, std::vector<double>,
                                  std::size_t);
template std::vector<double> merge(const Dataset<double>&, std::vector<double>, std::vector<double>,
                                   std::size_t);

}  // namespace coexec::kmeans
