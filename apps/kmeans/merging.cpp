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

double part_of_both(double own, double other) { return own / (own + other); }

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
  const auto keep = [&](const auto& stays) {
    std::vector<std::size_t> kept;
    for (std::size_t cluster = 0; cluster < weights.size(); ++cluster) {
      if (stays(cluster)) kept.push_back(cluster);
    }
    centroids = gather(rows_of(centroids, dims), kept);
    weights = gather(rows_of(weights, 1), kept);
  };
  // One with no weight would be every other's cheapest partner.
  std::size_t left = weights.size();
  keep([&](std::size_t cluster) {
    const bool goes = weights[cluster] == 0 && left > k;
    left -= goes ? 1 : 0;
    return !goes;
  });
  while (left > k) {
    const Rows<T> all = rows_of(centroids, dims);
    std::vector fates(all.count, Fate::untouched);
    for (const auto& [cost, from, into] : cheapest_mergers<T>(data.runtime(), all, weights)) {
      if (left == k || fates[from] != Fate::untouched || fates[into] == Fate::gone) continue;
      step_towards<T>(all[into], all[from], part_of_both(weights[from], weights[into]),
                      data.metric(), {&centroids[into * dims], dims});
      weights[into] += weights[from];
      fates[from] = Fate::gone;
      fates[into] = Fate::grown;
      --left;
    }
    keep([&](std::size_t cluster) { return fates[cluster] != Fate::gone; });
  }
  return centroids;
}

template std::vector<float> merge(const Dataset<float>&, std::vector<float>, std::vector<double>,
                                  std::size_t);
template std::vector<double> merge(const Dataset<double>&, std::vector<double>, std::vector<double>,
                                   std::size_t);

}  // namespace coexec::kmeans
