// The k-means job: check the input, and for each k take the best start, refine it, and cap its
// sizes.
#include <coexec/kmeans.hpp>

#include "apps/kmeans/breathing.hpp"
#include "apps/kmeans/capping.hpp"
#include "apps/kmeans/checks.hpp"
#include "apps/kmeans/hierarchy.hpp"
#include "apps/kmeans/lloyd.hpp"
#include "apps/kmeans/mini_batch.hpp"
#include "apps/kmeans/seeding.hpp"
#include "apps/kmeans/unit_centroids.hpp"
#include "apps/kmeans/work.hpp"
#include "kernels/common/float_mode.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
Result<T> labelled(Dataset<T>& data, Result<T> fit, const Options& options) {
  static_cast<Labelling&>(fit) = label(data, rows_of(fit.centroids, data.rows().dims), options);
  return fit;
}

template <Real T>
Result<T> best_of_starts(Dataset<T>& data, const std::vector<T>& given, std::size_t k,
                         const Options& options, const Context& context, StopRule<T>& stop_rule) {
  std::optional<Shard<T>> shard;
  const auto run = [&](Snapshot snapshot) {
    const Random random = Random(options.seed).step(snapshot.start + 1);
    std::vector<double>& centroids = snapshot.current.centroids;
    if (centroids.empty()) centroids.assign(given.begin(), given.end());
    if (options.hierarchical)
      return labelled(data, fit_hierarchy(data, k, stop_rule, options, context, snapshot, random),
                      options);
    if (options.batch > 0) {
      const Result<T> fit = fit_batches(data, k, batch_limit(options, data.place().all), options,
                                        context, snapshot, random);
      return context.batches.labels || options.starts > 1 ? labelled(data, fit, options) : fit;
    }
    if (!shard) shard.emplace(data, k, options, context.on_move);
    if (centroids.empty()) {
      const std::vector<T> seeds = seed(data, k, options, random);
      centroids.assign(seeds.begin(), seeds.end());
    }
    return lloyd(*shard, stop_rule, options, context, std::move(snapshot));
  };

  Snapshot snapshot = context.resume.value_or(Snapshot());
  std::optional<Result<T>> best;
  for (; snapshot.start < options.starts;
       snapshot = {snapshot.start + 1, {}, std::move(snapshot.best)}) {
    Result<T> result = run(snapshot);
    if (snapshot.best && result.inertia >= snapshot.best->inertia) continue;
    if (snapshot.start + 1 == options.starts) return result;
    snapshot.best = state_of(result);
    best = std::move(result);
  }
  // The best start may have finished before the run was resumed.
  return best ? std::move(*best) : labelled(data, result_of<T>(snapshot.best.value()), options);
}

template <Real T>
Result<T> fit_one(Dataset<T>& data, Rows<T> given, std::size_t k, Options options,
                  const Context& context, StopRule<T>& stop_rule) {
  const std::vector<T> start = starting_centroids(given, options.metric);
  if (given.count > 0) check_centroids<T>(data, {start.data(), given.count, given.dims}, k);
  if (options.refine || options.hierarchical || options.max_size > 0 || options.batch > 0)
    check_headroom<T>(data, {start.data(), given.count, given.dims});
  if (context.resume) check_resumed(data, *context.resume);
  options = resolve_starts(options, given.count > 0, data.place().all, data.rows().dims, k);

  const Snapshot from = context.resume.value_or(Snapshot());
  if (from.stage == Stage::capping)
    return cap(data, result_of<T>(from.current), options, context, from.steps);
  Result<T> fit = from.stage == Stage::starts
                      ? best_of_starts(data, start, k, options, context, stop_rule)
                      : labelled(data, result_of<T>(from.best.value_or(from.current)), options);
  if (options.refine) fit = refine(data, std::move(fit), stop_rule, options, context, from);
  return exceeds(fit, options.max_size) ? cap(data, std::move(fit), options, context, 0) : fit;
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
  check_methods(options, problem.start.count > 0);
  for (const std::size_t k : ks) {
    validate(options, k, sampled ? options.sample : place.all);
    check_max_size(options.max_size, k, place.all);
  }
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
  // A sample's clusters may have their part of the maximum size.
  Options fitting = options;
  fitting.max_size = static_cast<std::size_t>(
      (Uint128{options.max_size} * fitted.place().all + place.all - 1) / place.all);
  for (const std::size_t k : ks) {
    Result<T> result = fit_one(fitted, problem.start, k, fitting, context, stop_rule);
    const bool exact = result.inertia == 0;
    if (sample) {
      const Rows<T> centroids = rows_of(result.centroids, rows.dims);
      check_centroids(all, centroids, k);
      Labelling& labelling = result;
      labelling = label(all, centroids, options);
      if (exceeds(labelling, options.max_size)) {
        check_headroom(all, centroids);
        labelling = label_within(all, centroids, options);
      }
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
  const Rows<T> centroids = unit_centroids(problem.start, options.metric, unit);
  check_centroids(data, centroids, std::max<std::size_t>(1, centroids.count));
  return label(data, centroids, options);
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
