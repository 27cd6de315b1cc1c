// The k-means job: check the input, and for each k and each start, seed and run Lloyd's algorithm.
#include <coexec/kmeans.hpp>

#include "apps/kmeans/lloyd.hpp"
#include "apps/kmeans/seeding.hpp"
#include "apps/kmeans/unit_centroids.hpp"
#include "apps/kmeans/work.hpp"
#include "kernels/common/float_mode.hpp"

namespace coexec::kmeans {
namespace {

void validate(const Options& options, std::size_t k, std::size_t rows) {
  // Labels are 32-bit, and k-means|| numbers five candidates for each cluster.
  constexpr std::size_t most_clusters = std::size_t{1} << 24;
  if (k == 0) throw Error("k must be at least 1");
  if (k > rows) {
    throw Error("k is " + std::to_string(k) + ", but there " + (rows == 1 ? "is" : "are") +
                " only " + std::to_string(rows) + (rows == 1 ? " row" : " rows") + " to fit");
  }
  if (k > most_clusters) throw Error("k can be at most " + std::to_string(most_clusters));
  if (options.starts == 0) throw Error("there must be at least one start");
  if (!(options.tolerance >= 0 && std::isfinite(options.tolerance))) {
    throw Error("the tolerance must be a finite number that is not negative");
  }
}

template <Real T>
void check_centroids(const Dataset<T>& data, Rows<T> centroids, std::size_t k) {
  if (centroids.count != k || centroids.dims != data.rows().dims) {
    throw Error("the centroids are " + std::to_string(centroids.count) + " x " +
                std::to_string(centroids.dims) + ", but should be " + std::to_string(k) + " x " +
                std::to_string(data.rows().dims));
  }
  data.admit(centroids);
}

/// The kernels count on distances that do not overflow, and a file may hold anything.
template <Real T>
void check_resumed(const Dataset<T>& data, const State& state, std::size_t k) {
  const std::vector<T> centroids(state.centroids.begin(), state.centroids.end());
  Extent<T> joint = data.extent();
  try {
    joint.include(extent_of(data.runtime(), Rows<T>{centroids.data(), k, data.rows().dims}));
    check_scale(joint, true);
  } catch (const BadData&) {
    throw Error(
        "the checkpoint is damaged: its centroids are too far from the rows. Run without --resume "
        "to start again.");
  }
}

template <Real T>
Labelling label(Dataset<T>& data, Rows<T> centroids, const Options& options) {
  check_centroids(data, centroids, std::max<std::size_t>(1, centroids.count));
  Assignment<T> assignment(data, centroids.count, options, nullptr);
  assignment.restart(centroids.values());
  return assignment.summarise(assignment.measure());
}

template <Real T>
Result<T> best_of_starts(Dataset<T>& data, Rows<T> given, std::size_t k, Options options,
                         const Context& context, StopRule<T>& stop_rule) {
  std::vector<T> start(given.values().begin(), given.values().end());
  for (std::size_t row = 0; options.metric == Metric::cosine && row < given.count; ++row) {
    normalise(given[row], std::span(start).subspan(row * given.dims));
  }
  if (given.count > 0) check_centroids<T>(data, {start.data(), given.count, given.dims}, k);
  options = resolve_starts(options, given.count > 0, data.place().all, data.rows().dims, k);

  if (context.resume) {
    check_resumed(data, context.resume->current, k);
    if (context.resume->best) check_resumed(data, *context.resume->best, k);
  }

  Shard<T> shard(data, k, options, context.on_move);
  Snapshot snapshot = context.resume.value_or(Snapshot());
  std::optional<Result<T>> best;
  for (; snapshot.start < options.starts; ++snapshot.start, snapshot.current = {}) {
    if (snapshot.current.centroids.empty()) {
      if (given.count == 0)
        start = seed(data, k, options, Random(options.seed).step(snapshot.start + 1));
      snapshot.current.centroids.assign(start.begin(), start.end());
    }
    Result<T> result = lloyd(shard, stop_rule, options, context, snapshot);
    if (snapshot.best && result.inertia >= snapshot.best->inertia) continue;
    snapshot.best = {{result.centroids.begin(), result.centroids.end()},
                     result.iterations,
                     result.converged,
                     result.inertia};
    best = std::move(result);
  }
  if (best) return std::move(*best);
  // The best start finished before the run was resumed.
  const State& earlier = snapshot.best.value();
  start.assign(earlier.centroids.begin(), earlier.centroids.end());
  return {label<T>(data, {start.data(), k, data.rows().dims}, options), start, earlier.iterations,
          earlier.converged};
}

/// Over all the ranks.
template <Real T>
std::size_t count_above_zero(std::span<const T> weights, const Collective& ranks) {
  return ranks.place(std::ranges::count_if(weights, [](T weight) { return weight > 0; })).all;
}

/// Why clusters are empty although each of these rows that has weight lies on a centroid.
template <Real T>
std::string why_too_few(const Dataset<T>& fitted, bool sampled, std::size_t k) {
  const std::size_t rows = fitted.place().all;
  const std::size_t with_weight =
      fitted.weighted() ? count_above_zero(fitted.weights(), fitted.ranks()) : rows;
  const bool cosine = fitted.metric() == Metric::cosine;
  if (with_weight == rows) {
    return std::string("at this precision ") + (sampled ? "the sample has" : "there are") +
           " fewer distinct " + (cosine ? "directions" : "rows") + " than k";
  }
  std::string why = "only " + std::to_string(with_weight) + " of the " + std::to_string(rows) +
                    (sampled ? " sampled rows " : " rows ") + (with_weight == 1 ? "has" : "have") +
                    " a weight above zero";
  if (with_weight >= k) {
    why += std::string(", and at this precision fewer than k of those differ") +
           (cosine ? " in direction" : "");
  }
  return why + ". Lower k, or give more rows a weight.";
}

/// `exact` is whether the fitted rows had no inertia.
template <Real T>
void warn_of_empty_clusters(const Dataset<T>& fitted, bool sampled, bool exact,
                            std::span<const std::size_t> sizes) {
  const auto empty = std::ranges::count(sizes, 0);
  if (empty == 0) return;
  const std::string why = exact ? ": " + why_too_few(fitted, sampled, sizes.size()) : "";
  if (fitted.ranks().rank() > 0) return;
  fitted.runtime().log(Severity::warning,
                       std::to_string(empty) + " of the " + std::to_string(sizes.size()) +
                           (empty == 1 ? " clusters has" : " clusters have") + " no rows" + why);
}

}  // namespace

template <Real T>
void fit_each(const Runtime& runtime, const StoredProblem<T>& problem, const Options& options,
              std::span<const std::size_t> ks, const std::function<void(Result<T>)>& take,
              const Context& context) {
  const StandardFloatMode mode;
  const StoredRows<T> rows = problem.rows;
  const Place place = context.ranks.place(rows.count);
  const bool sampled = options.sample > 0 && options.sample < place.all;
  for (const std::size_t k : ks) validate(options, k, sampled ? options.sample : place.all);
  runtime.expect(work_of_fit(problem, place.all, options, ks));
  Dataset<T> all(runtime, rows, problem.weights, options.metric, context.ranks);
  all.admit({nullptr, 0, rows.dims});
  if (!ks.empty()) all.copies().plan_for(std::ranges::max(ks));

  std::vector<T> values;
  std::vector<T> weights;
  std::optional<Dataset<T>> sample;
  if (sampled) {
    std::vector<std::size_t> picks;
    for (const std::size_t row :
         sample_rows(place.all, options.sample, Random(options.seed).step(0))) {
      if (place.holds(row)) picks.push_back(row - place.own.begin);
    }
    values = gather(runtime, rows, picks);
    if (all.weighted()) {
      weights = gather<T>({problem.weights.data(), rows.count, 1}, picks);
      if (count_above_zero<T>(weights, context.ranks) == 0)
        throw Error("every row of the sample has a weight of zero. Take a larger sample.");
    }
    sample.emplace(runtime, Rows<T>{values.data(), picks.size(), rows.dims}, weights,
                   options.metric, context.ranks);
  }
  Dataset<T>& fitted = sample ? *sample : all;
  StopRule<T> stop_rule(fitted, options.tolerance);
  for (const std::size_t k : ks) {
    Result<T> result = best_of_starts(fitted, problem.start, k, options, context, stop_rule);
    const bool exact = result.inertia == 0;
    if (sample) {
      static_cast<Labelling&>(result) =
          label<T>(all, {result.centroids.data(), k, rows.dims}, options);
    }
    warn_of_empty_clusters(fitted, sampled, exact, result.sizes);
    take(std::move(result));
  }
}

template <Real T>
void fit_each(const Runtime& runtime, const Problem<T>& problem, const Options& options,
              std::span<const std::size_t> ks, const std::function<void(Result<T>)>& take) {
  fit_each<T>(runtime, problem, options, ks, take, Context());
}

template <Real T>
Result<T> fit(const Runtime& runtime, const Problem<T>& problem, const Options& options) {
  Result<T> only;
  fit_each<T>(runtime, problem, options, {&options.k, 1},
              [&](Result<T> result) { only = std::move(result); });
  return only;
}

template <Real T>
Labelling predict(const Runtime& runtime, const StoredProblem<T>& problem, const Options& options,
                  const Collective& ranks) {
  const StandardFloatMode mode;
  runtime.expect(work_of_labelling(problem, options));
  Dataset<T> data(runtime, problem.rows, problem.weights, options.metric, ranks);
  data.copies().plan_for(problem.start.count);
  std::vector<T> unit;
  return label(data, unit_centroids(problem.start, options.metric, unit), options);
}

template <Real T>
Labelling predict(const Runtime& runtime, const Problem<T>& problem, const Options& options) {
  return predict<T>(runtime, problem, options, alone());
}

template Result<float> fit(const Runtime&, const Problem<float>&, const Options&);
template void fit_each(const Runtime&, const Problem<float>&, const Options&,
                       std::span<const std::size_t>, const std::function<void(Result<float>)>&);
template void fit_each(const Runtime&, const StoredProblem<float>&, const Options&,
                       std::span<const std::size_t>, const std::function<void(Result<float>)>&,
                       const Context&);
template Labelling predict(const Runtime&, const Problem<float>&, const Options&);
template Labelling predict(const Runtime&, const StoredProblem<float>&, const Options&,
                           const Collective&);
template Result<double> fit(const Runtime&, const Problem<double>&, const Options&);
template void fit_each(const Runtime&, const Problem<double>&, const Options&,
                       std::span<const std::size_t>, const std::function<void(Result<double>)>&);
template void fit_each(const Runtime&, const StoredProblem<double>&, const Options&,
                       std::span<const std::size_t>, const std::function<void(Result<double>)>&,
                       const Context&);
template Labelling predict(const Runtime&, const Problem<double>&, const Options&);
template Labelling predict(const Runtime&, const StoredProblem<double>&, const Options&,
                           const Collective&);

}  // namespace coexec::kmeans
