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
};

/// All that a fit of one k has done.
struct Snapshot {
  std::size_t start = 0;
  State current;
  std::optional<State> best;  ///< Of the starts before.
};

struct Context {
  /// A problem's rows and weights, and a result's labels, are this rank's own.
  const Collective& ranks = alone();
  std::optional<Snapshot> resume;
  /// After seeding, and after each iteration.
  std::function<void(Snapshot)> on_snapshot;
  /// When rows have moved between ranks, with how many this one has.
  std::function<void(std::size_t)> on_move;
};

template <Real T>
void fit_each(const Runtime& runtime, const StoredProblem<T>& problem, const Options& options,
              std::span<const std::size_t> ks, const std::function<void(Result<T>)>& take,
              const Context& context);

template <Real T>
Labelling predict(const Runtime& runtime, const StoredProblem<T>& problem, const Options& options,
                  const Collective& ranks);

}  // namespace coexec::kmeans
