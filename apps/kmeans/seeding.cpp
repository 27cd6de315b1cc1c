#include "apps/kmeans/seeding.hpp"

#include <numeric>
#include <unordered_set>

#include "apps/kmeans/assignment.hpp"
#include "apps/kmeans/sampler.hpp"
#include "apps/kmeans/stop_rule.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/distance/stored.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
std::vector<std::size_t> random_rows(const Dataset<T>& data, std::size_t k, Random random) {
  Sampler<T> unpicked(data, 1);
  std::vector<std::size_t> picks;
  for (std::size_t step = 0; step < k; ++step) {
    picks.push_back(unpicked.pick(random.step(step), 1)[0]);
    if (data.place().holds(picks.back())) unpicked.set(picks.back() - data.place().own.begin, 0);
  }
  return picks;
}

/// The weight of the rows that are nearest to each candidate, relative to the heaviest.
template <Real T>
std::vector<T> candidate_weights(const Dataset<T>& data, std::span<const Label> owners,
                                 std::size_t candidates) {
  std::vector<std::size_t> counts(candidates);
  std::vector<ExactSum> sums(data.weighted() ? candidates : 0);
  T most = 0;
  for (std::size_t row = 0; row < owners.size(); ++row) {
    tend_at(data.runtime(), row);
    ++counts[owners[row]];
    if (sums.empty()) continue;
    sums[owners[row]].add(data.weight(row));
    most = std::max(most, data.weight(row));
  }
  data.ranks().add_up(counts);
  if (sums.empty()) return {counts.begin(), counts.end()};
  data.ranks().add_up(std::span(sums));
  const ExactSum heaviest(std::ranges::max(data.ranks().each(most)));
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
  const StoredRows<T> rows = data.rows();
  std::vector<std::size_t> candidates{pick_by_weight(data, random.step(0))};
  Sampler<T> nearest(data, 0);
  const SharedArray<Label> owners = data.runtime().template allocate<Label>(rows.count);
  const std::vector<T> first = data.fetch(candidates);
  const std::size_t chunk = data.cut_to_memory(8 * Sampler<T>::block, Sampler<T>::block);
  data.runtime().for_each(
      rows.count, chunk, in_standard_mode([&](Range some) {
        std::fill_n(&owners[some.begin], some.size(), 0);
        std::vector<T> distances(some.size());
        StoredSelection(rows.slice(some)).all_pairs({first.data(), 1, rows.dims}, distances.data());
        for (std::size_t i = 0; i < some.size(); ++i) nearest.set(some.begin + i, distances[i]);
      }));

  Assignment<T> assignment(data, k, options, nullptr);
  for (std::size_t round = 1; round <= parallel_rounds; ++round) {
    const std::vector<std::size_t> drawn = nearest.pick(random.step(round), k);
    assignment.restart(data.fetch(drawn));
    const Measured<T> measured =
        assignment.measure(parallel_rounds - round + likely_iterations(options));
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

  // With fewer, a step takes the CPU no longer than a launch does.
  constexpr std::size_t values_worth_a_device = std::size_t{1} << 19;
  const std::vector<T> values = data.fetch(candidates);
  const std::vector<T> weights = candidate_weights<T>(data, owners, candidates.size());
  Dataset<T> summary(data.runtime(), rows_of(values, rows.dims), weights, Metric::euclidean,
                     alone(), values.size() >= values_worth_a_device);
  std::vector<std::size_t> picks = plus_plus(summary, k, options, random.step(parallel_rounds + 1));
  for (std::size_t& pick : picks) pick = candidates[pick];
  return picks;
}

Init choose_init(std::size_t rows, std::size_t dims, std::size_t k) {
  const double terms = static_cast<double>(rows * dims) * static_cast<double>(k);
  return k >= 32 && rows >= 20 * k && terms >= 0x1p31 ? Init::parallel : Init::plus_plus;
}

}  // namespace

Options resolve_starts(Options options, bool start_given, std::size_t rows, std::size_t dims,
                       std::size_t k) {
  if (start_given) options.init = Init::first;
  if (options.init == Init::first) options.starts = 1;
  // These seed from a few of the rows, and choose then.
  const bool from_few = options.hierarchical || options.batch > 0;
  if (options.init == Init::automatic && !from_few) options.init = choose_init(rows, dims, k);
  return options;
}

// Floyd's algorithm.
std::vector<std::size_t> sample_rows(std::size_t rows, std::size_t count, Random random) {
  std::unordered_set<std::size_t> taken;
  std::vector<std::size_t> picks;
  for (std::size_t last = rows - count; last < rows; ++last) {
    const std::size_t drawn = random.below(last, last + 1);
    picks.push_back(taken.contains(drawn) ? last : drawn);
    taken.insert(picks.back());
  }
  std::ranges::sort(picks);
  return picks;
}

template <Real T>
std::vector<T> seed(Dataset<T>& data, std::size_t k, const Options& options, Random random) {
  std::vector<std::size_t> picks(k);
  std::iota(picks.begin(), picks.end(), 0);
  if (options.init == Init::random) picks = random_rows(data, k, random);
  if (options.init == Init::parallel) picks = parallel(data, k, options, random);
  if (options.init == Init::plus_plus) picks = plus_plus(data, k, options, random);
  return data.fetch(picks);
}

template std::vector<float> seed(Dataset<float>&, std::size_t, const Options&, Random);
template std::vector<double> seed(Dataset<double>&, std::size_t, const Options&, Random);

}  // namespace coexec::kmeans
