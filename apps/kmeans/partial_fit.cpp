// Mini-batches that the caller brings, one at a time.
#include "apps/kmeans/assignment.hpp"
#include "apps/kmeans/batch_update.hpp"
#include "apps/kmeans/checks.hpp"
#include "apps/kmeans/seeding.hpp"
#include "apps/kmeans/unit_centroids.hpp"

namespace coexec::kmeans {

template <Real T>
void partial_fit(const Runtime& runtime, const StoredProblem<T>& problem, const Options& given,
                 Result<T>& model, const BatchChoices& choices) {
  const StandardFloatMode mode;
  const std::size_t k = given.k;
  const std::size_t dims = problem.rows.dims;
  const bool seeding = model.centroids.empty() && problem.start.count == 0;
  Options options = given;
  options.batch = 1;
  check_methods(options, false);
  validate(options, k, seeding ? problem.rows.count : k);
  if (!is_sound(model.seen, k))
    throw Error("the model's weights do not match its centroids, or are negative or too large");
  options = resolve_starts(
      {.init = given.init, .iterations = 1, .kernel = given.kernel, .prune = given.prune}, !seeding,
      problem.rows.count, dims, k);
  Dataset<T> batch(runtime, problem.rows, problem.weights, given.metric);

  std::vector<T> centroids = model.centroids;
  if (seeding) {
    centroids = seed(batch, k, options, Random(given.seed).step(1));
  } else if (centroids.empty()) {
    centroids = starting_centroids(problem.start, given.metric);
    check_centroids<T>(batch, {centroids.data(), problem.start.count, problem.start.dims}, k);
  } else if (centroids.size() != k * dims) {
    throw Error("the model does not have " + std::to_string(k) + " centroids of " +
                std::to_string(dims) + " columns");
  }
  batch.admit(rows_of(centroids, dims));
  check_headroom(batch, rows_of(centroids, dims));

  Assignment<T> assignment(batch, k, options, nullptr);
  assignment.restart(centroids);
  const Measured<T> measured = assignment.measure();
  Seen seen = model.seen;
  learn<T>(batch, measured, centroids, seen, choices.replaces_starved);
  model = {assignment.summarise(measured), std::move(centroids), model.iterations, false,
           std::move(seen)};
}

template <Real T>
void partial_fit(const Runtime& runtime, const Problem<T>& problem, const Options& options,
                 Result<T>& model) {
  partial_fit<T>(runtime, problem, options, model, {});
}

template void partial_fit(const Runtime&, const StoredProblem<float>&, const Options&,
                          Result<float>&, const BatchChoices&);
template void partial_fit(const Runtime&, const Problem<float>&, const Options&, Result<float>&);
template void partial_fit(const Runtime&, const StoredProblem<double>&, const Options&,
                          Result<double>&, const BatchChoices&);
template void partial_fit(const Runtime&, const Problem<double>&, const Options&, Result<double>&);

}  // namespace coexec::kmeans
