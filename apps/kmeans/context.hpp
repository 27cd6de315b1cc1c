// k-means as the command runs it: across ranks, on rows that may be narrow, and able to stop and
// go on.
#pragma once

#include <coexec/kmeans.hpp>

#include "apps/distributed/collective.hpp"
#include "kernels/common/stored_rows.hpp"

namespace coexec::kmeans {

template <Real T>
struct StoredProblem {
  StoredProblem(StoredRows<T> rows, std::span<const T> weights, Rows<T> start)
      : rows(rows), weights(weights), start(start) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  StoredProblem(const Problem<T>& problem)
      : StoredProblem(problem.rows, problem.weights, problem.start) {}

  StoredRows<T> rows;
  std::span<const T> weights;
  Rows<T> start;
};

/// All that one start has become.
struct State {
  std::vector<double> centroids;
  std::size_t iterations = 0;
  bool converged = false;
  double inertia = 0;  ///< Once it has finished.
  Seen seen;
};

template <Real T>
State state_of(const Result<T>& result) {
  return {{result.centroids.begin(), result.centroids.end()},
          result.iterations,
          result.converged,
          result.inertia,
          result.seen};
}

/// With no labelling.
template <Real T>
Result<T> result_of(const State& state) {
  return {{},
          {state.centroids.begin(), state.centroids.end()},
          state.iterations,
          state.converged,
          state.seen};
}

/// In order. The middle two are those of Options::refine, and the last that of Options::max_size.
enum class Stage { starts, breathing, settling, capping };

/// Of Options::hierarchical.
struct Hierarchy {
  std::vector<double> coarse;
  std::vector<Label> cells;  ///< The coarse cluster that each centroid belongs to.
};

/// Of Options::batch: sums over the batches since the stop rule last looked, and what it saw.
struct Window {
  double inertia = 0;
  double weight = 0;
  double last_mean = 0;
};

/// All that a fit of one k has done.
struct Snapshot {
  std::size_t start = 0;
  State current;
  /// Of the starts before or, while settling, of the breaths.
  std::optional<State> best;
  Stage stage = Stage::starts;
  std::size_t steps = 0;  ///< Breaths, or iterations under the cap.
  std::size_t depth = 0;  ///< Of the next breath.
  Hierarchy hierarchy;
  Window window;
};

/// What scikit-learn's MiniBatchKMeans, or a hierarchy, may ask of mini-batches.
struct BatchChoices {
  std::size_t seeding_rows = 0;  ///< 0 for the usual number.
  bool refines_seeds = true;
  bool replaces_starved = true;
  bool labels = true;  ///< If not, a single start has an empty labelling.
};

struct Context {
  /// A problem's rows and weights, and a result's labels, are this rank's own.
  const Collective& ranks = alone();
  std::optional<Snapshot> resume;
  /// After seeding, and after each iteration or breath, and some batches.
  std::function<void(Snapshot)> on_snapshot;
  /// When rows have moved between ranks, with how many this one has.
  std::function<void(std::size_t)> on_move;
  BatchChoices batches;
};

template <Real T>
void fit_each(const Runtime& runtime, const StoredProblem<T>& problem, const Options& options,
              std::span<const std::size_t> ks, const std::function<void(Result<T>)>& take,
              const Context& context);

template <Real T>
void partial_fit(const Runtime& runtime, const StoredProblem<T>& problem, const Options& options,
                 Result<T>& model, const BatchChoices& choices);

template <Real T>
Labelling predict(const Runtime& runtime, const StoredProblem<T>& problem, const Options& options,
                  const Collective& ranks);

}  // namespace coexec::kmeans
