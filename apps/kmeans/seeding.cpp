#include "apps/kmeans/seeding.hpp"

#include <numeric>

#include "apps/kmeans/assignment.hpp"
#include "apps/kmeans/sampler.hpp"
#include "kernels/distance/distance.hpp"
#include "kernels/float_mode.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
std::vector<std::size_t> random_rows(const Dataset<T>& data, std::size_t k, Random random) {
  Sampler<T> unpicked(data, 1);
  std::vector<std::size_t> picks;
  for (std::size_t step = 0; step < k; ++step) {
    picks.push_back(unpicked.pick(random.step(step), 1)[0]);
    unpicked.set(picks.back(), 0);
  }
  return picks;
}

/// The weight of the rows that are nearest to each candidate, relative to the heaviest.
template <Real T>
std::vector<T> candidate_weights(const Dataset<T>& data, std::span<const Label> owners,
                                 std::size_t candidates) {
  std::vector<std::size_t> counts(candidates);
  std::vector<ExactSum> sums(data.weights().empty() ? 0 : candidates);
  for (std::size_t row = 0; row < owners.size(); ++row) {
    ++counts[owners[row]];
    if (!sums.empty()) sums[owners[row]].add(data.weight(row));
  }
  if (sums.empty()) return {counts.begin(), counts.end()};
  const ExactSum heaviest(std::ranges::max(data.weights()));
  std::vector<T> weights(candidates);
  std::ranges::transform(sums, weights.begin(),
                         [&](const auto& sum) { return sum.template over<T>(heaviest); });
  return weights;
}

/// k-means|| (Bahmani, Moseley, Vattani, Kumar and Vassilvitskii, 2012): a few passes draw many
/// candidates each, and k-means++ chooses among them.
template <Real T>
std::vector<std::size_t> parallel(Dataset<T>& data, std::size_t k, const Options& options,
                                  Random random) {
  constexpr std::size_t rounds = 5;
  const Rows<T> rows = data.rows();
  std::vector<std::size_t> candidates{pick_by_weight(data, random.step(0))};
  Sampler<T> nearest(data, 0);
  std::vector<Label> owners(rows.count);
  const std::size_t chunk = 8 * Sampler<T>::block;
  data.runtime().for_each(rows.count, chunk, in_standard_mode([&](Range some) {
                            std::vector<T> distances(some.size());
                            distance_kernels<T>().all_pairs(
                                rows.slice(some), rows.slice({candidates[0], candidates[0] + 1}),
                                distances.data());
                            for (std::size_t i = 0; i < some.size(); ++i)
                              nearest.set(some.begin + i, distances[i]);
                          }));

  Assignment<T> assignment(data, k, options, nullptr);
  for (std::size_t round = 1; round <= rounds; ++round) {
    const std::vector<std::size_t> drawn = nearest.pick(random.step(round), k);
    assignment.restart(gather(rows, drawn));
    const Measured<T> measured = assignment.measure();
    data.runtime().for_each(rows.count, chunk, in_standard_mode([&](Range some) {
                              for (std::size_t row = some.begin; row < some.end; ++row) {
                                if (measured.distances[row] >= nearest.values()[row]) continue;
                                nearest.set(row, measured.distances[row]);
                                owners[row] =
                                    static_cast<Label>(candidates.size()) + measured.labels[row];
                              }
                            }));
    candidates.insert(candidates.end(), drawn.begin(), drawn.end());
  }

  const std::vector<T> values = gather(rows, candidates);
  const std::vector<T> weights = candidate_weights<T>(data, owners, candidates.size());
  Dataset<T> summary(data.runtime(), {values.data(), candidates.size(), rows.dims}, weights,
                     Metric::euclidean, false);
  std::vector<std::size_t> picks = plus_plus(summary, k, options, random.step(rounds + 1));
  for (std::size_t& pick : picks) pick = candidates[pick];
  return picks;
}

}  // namespace

Init choose_init(std::size_t rows, std::size_t dims, std::size_t k) {
  const double terms = static_cast<double>(rows * dims) * static_cast<double>(k);
  return k >= 32 && rows >= 20 * k && terms >= 0x1p31 ? Init::parallel : Init::plus_plus;
}

// Floyd's algorithm.
std::vector<std::size_t> sample_rows(std::size_t rows, std::size_t count, Random random) {
  std::vector<bool> taken(rows);
  std::vector<std::size_t> picks;
  for (std::size_t last = rows - count; last < rows; ++last) {
    const std::size_t drawn = random.below(last, last + 1);
    picks.push_back(taken[drawn] ? last : drawn);
    taken[picks.back()] = true;
  }
  std::ranges::sort(picks);
  return picks;
}

template <Real T>
std::vector<T> seed(Dataset<T>& data, std::size_t k, const Options& options, Random random) {
  const Rows<T> rows = data.rows();
  switch (options.init == Init::automatic ? choose_init(rows.count, rows.dims, k) : options.init) {
    case Init::first:
      return {rows.data, rows.data + k * rows.dims};
    case Init::random:
      return gather(rows, random_rows(data, k, random));
    case Init::parallel:
      return gather(rows, parallel(data, k, options, random));
    default:
      return gather(rows, plus_plus(data, k, options, random));
  }
}

template std::vector<float> seed(Dataset<float>&, std::size_t, const Options&, Random);
template std::vector<double> seed(Dataset<double>&, std::size_t, const Options&, Random);

}  // namespace coexec::kmeans
