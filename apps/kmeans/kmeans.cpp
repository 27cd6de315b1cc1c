#include <coexec/kmeans.hpp>

#include "apps/kmeans/empty_clusters.hpp"
#include "apps/kmeans/seeding.hpp"
#include "apps/kmeans/stop_rule.hpp"
#include "kernels/float_mode.hpp"

namespace coexec::kmeans {
namespace {

/// Lloyd's algorithm for one k.
template <Real T>
class Lloyd {
 public:
  Lloyd(Dataset<T>& data, std::size_t k, const Options& options, StopRule<T>& stop_rule)
      : data_(data),
        k_(k),
        options_(options),
        stop_rule_(stop_rule),
        totals_(data, k),
        assignment_(data, k, options, &totals_) {}

  Result<T> run(std::span<const T> centroids, std::size_t start) {
    const std::size_t limit = options_.iterations.value_or(options_.max_iterations);
    assignment_.restart(centroids);
    Result<T> result;
    bool moved = false;
    while (result.iterations < limit && !result.converged) {
      assignment_.assign(passes_left(result.iterations, limit, start));
      const double movement = move_centroids(moved);
      ++result.iterations;
      const bool may_stop = !options_.iterations || result.iterations == limit;
      result.converged = may_stop && stop_rule_.settled(movement);
      if (options_.on_iteration) options_.on_iteration({start, result.iterations, movement});
    }
    if (moved) assignment_.assign(0);
    static_cast<Labelling&>(result) = assignment_.summarise();
    result.centroids.assign(assignment_.centroids().begin(), assignment_.centroids().end());
    return result;
  }

 private:
  /// A guess. A fit that has not settled yet tends to run as long again.
  std::size_t passes_left(std::size_t done, std::size_t limit, std::size_t start) const {
    constexpr std::size_t usual = 20;
    const std::size_t each =
        options_.iterations ? limit : std::min(limit, std::max(usual, 2 * done));
    return each - done + (options_.starts - 1 - start) * each;
  }

  double move_centroids(bool& moved) {
    std::vector<Label> empty;
    for (std::size_t cluster = 0; cluster < k_; ++cluster) {
      if (totals_.weightless(cluster)) empty.push_back(static_cast<Label>(cluster));
    }
    std::vector<Move> loans;
    if (!empty.empty()) loans = refill<T>(data_, k_, assignment_.measure(), empty);

    totals_.apply(loans);
    const Shift shift = totals_.update(assignment_.centroids());
    // The totals must match the labels, which only a pass changes.
    for (Move& loan : loans) std::swap(loan.from, loan.to);
    totals_.apply(loans);
    moved = shift.any;
    return shift.squares;
  }

  Dataset<T>& data_;
  std::size_t k_;
  const Options& options_;
  StopRule<T>& stop_rule_;
  Totals<T> totals_;
  Assignment<T> assignment_;
};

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

template <Real T>
Labelling label(Dataset<T>& data, Rows<T> centroids, const Options& options) {
  check_centroids(data, centroids, std::max<std::size_t>(1, centroids.count));
  Assignment<T> assignment(data, centroids.count, options, nullptr);
  assignment.restart(centroids.values());
  return assignment.summarise();
}

template <Real T>
Result<T> best_of_starts(Dataset<T>& data, Rows<T> given, std::size_t k, Options options,
                         StopRule<T>& stop_rule) {
  std::vector<T> start(given.values().begin(), given.values().end());
  for (std::size_t row = 0; options.metric == Metric::cosine && row < given.count; ++row) {
    normalise(given[row], std::span(start).subspan(row * given.dims));
  }
  if (given.count > 0) check_centroids<T>(data, {start.data(), given.count, given.dims}, k);
  if (given.count > 0 || options.init == Init::first) options.starts = 1;

  Lloyd<T> lloyd(data, k, options, stop_rule);
  Result<T> best;
  for (std::size_t index = 0; index < options.starts; ++index) {
    if (given.count == 0) start = seed(data, k, options, Random(options.seed).step(index + 1));
    Result<T> result = lloyd.run(start, index);
    if (index == 0 || result.inertia < best.inertia) best = std::move(result);
  }
  return best;
}

void warn_of_empty_clusters(const Runtime& runtime, const Labelling& result) {
  const auto empty = std::ranges::count(result.sizes, 0);
  if (empty == 0) return;
  runtime.log(Severity::warning,
              std::to_string(empty) + " of the " + std::to_string(result.sizes.size()) +
                  (empty == 1 ? " clusters has" : " clusters have") + " no rows" +
                  (result.inertia == 0 ? ": there are fewer distinct rows than k" : ""));
}

}  // namespace

template <Real T>
void fit_each(const Runtime& runtime, const Problem<T>& problem, const Options& options,
              std::span<const std::size_t> ks, const std::function<void(Result<T>)>& take) {
  const StandardFloatMode mode;
  const Rows<T> rows = problem.rows;
  const bool sampled = options.sample > 0 && options.sample < rows.count;
  for (const std::size_t k : ks) validate(options, k, sampled ? options.sample : rows.count);
  Dataset<T> all(runtime, rows, problem.weights, options.metric);
  all.admit(all.rows().slice({0, 0}));

  std::vector<T> values;
  std::vector<T> weights;
  std::optional<Dataset<T>> sample;
  if (sampled) {
    const auto picks = sample_rows(rows.count, options.sample, Random(options.seed).step(0));
    values = gather(rows, picks);
    if (!problem.weights.empty())
      weights = gather<T>({problem.weights.data(), rows.count, 1}, picks);
    sample.emplace(runtime, Rows<T>{values.data(), picks.size(), rows.dims}, weights,
                   options.metric);
  }
  Dataset<T>& fitted = sample ? *sample : all;
  StopRule<T> stop_rule(fitted, options.tolerance);
  for (const std::size_t k : ks) {
    Result<T> result = best_of_starts(fitted, problem.start, k, options, stop_rule);
    if (sample) {
      static_cast<Labelling&>(result) =
          label<T>(all, {result.centroids.data(), k, rows.dims}, options);
    }
    warn_of_empty_clusters(runtime, result);
    take(std::move(result));
  }
}

template <Real T>
Result<T> fit(const Runtime& runtime, const Problem<T>& problem, const Options& options) {
  Result<T> only;
  fit_each<T>(runtime, problem, options, {&options.k, 1},
              [&](Result<T> result) { only = std::move(result); });
  return only;
}

template <Real T>
Labelling predict(const Runtime& runtime, const Problem<T>& problem, const Options& options) {
  const StandardFloatMode mode;
  Dataset<T> data(runtime, problem.rows, problem.weights, options.metric);
  return label(data, problem.start, options);
}

template Result<float> fit(const Runtime&, const Problem<float>&, const Options&);
template Result<double> fit(const Runtime&, const Problem<double>&, const Options&);
template void fit_each(const Runtime&, const Problem<float>&, const Options&,
                       std::span<const std::size_t>, const std::function<void(Result<float>)>&);
template void fit_each(const Runtime&, const Problem<double>&, const Options&,
                       std::span<const std::size_t>, const std::function<void(Result<double>)>&);
template Labelling predict(const Runtime&, const Problem<float>&, const Options&);
template Labelling predict(const Runtime&, const Problem<double>&, const Options&);

}  // namespace coexec::kmeans
