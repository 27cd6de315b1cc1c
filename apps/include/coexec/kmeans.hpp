// k-means. The result is defined to the bit (docs/definitions.md), whatever runs it.
#pragma once

#include <optional>

#include <coexec/runtime.hpp>

#include <coexec/rows.hpp>

#pragma GCC visibility push(default)
namespace coexec::kmeans {

enum class Init { automatic, plus_plus, parallel, random, first };

struct Progress {
  std::size_t start = 0;
  std::size_t iteration = 0;
  double movement = 0;  ///< The centroids' summed squared movement.
};

struct Options {
  std::size_t k = 8;
  Init init = Init::automatic;
  std::uint64_t seed = 0;
  std::size_t starts = 1;  ///< The one with the least inertia is kept.
  std::size_t max_iterations = 300;
  double tolerance = 1e-4;
  std::optional<std::size_t> iterations;  ///< Runs exactly this many.
  std::size_t sample = 0;                 ///< Above 0, fits on this many rows and then labels all.
  Metric metric = Metric::euclidean;
  Kernel kernel = Kernel::automatic;
  bool prune = true;
  std::function<void(const Progress&)>
      on_iteration;  ///< With `batch`, it counts batches, and skips some.
  /// After the best start, splits and merges clusters while that lowers the inertia.
  bool refine = false;
  /// Fits coarse clusters, and then clusters within them. Much faster for a large k.
  bool hierarchical = false;
  std::size_t max_size = 0;  ///< Above 0, no cluster gets more rows.
  /// Above 0, fits by mini-batches of this many rows. An iteration is then as many as all the rows
  /// would fill, and `tolerance` is not used.
  std::size_t batch = 0;
};

template <Real T>
struct Problem {
  Rows<T> rows;
  std::span<const T> weights;  ///< Empty, or one for each row.
  Rows<T> start;               ///< Empty, or k centroids to use in place of Options::init.
};

struct Labelling {
  SharedArray<Label> labels;
  std::vector<std::size_t> sizes;
  double inertia = 0;
};

/// What mini-batches have given the centroids so far.
struct Seen {
  std::size_t batches = 0;
  std::vector<double> weights;  ///< For each cluster. Older batches count less.
};

template <Real T>
struct Result : Labelling {
  std::vector<T> centroids;
  std::size_t iterations = 0;
  bool converged = false;
  Seen seen;
};

template <Real T>
[[gnu::visibility("default")]] Result<T> fit(const Runtime& runtime, const Problem<T>& problem,
                                             const Options& options);

/// Fits each of `ks` in place of Options::k, on data that is checked, packed and uploaded once.
template <Real T>
[[gnu::visibility("default")]] void fit_each(const Runtime& runtime, const Problem<T>& problem,
                                             const Options& options,
                                             std::span<const std::size_t> ks,
                                             const std::function<void(Result<T>)>& take);

/// Moves the model's centroids by one mini-batch, which is all the problem's rows. A model with
/// none is first seeded from these rows, or takes `problem.start`. Its labelling becomes that of
/// these rows before the move. If this throws, the model is as it was.
template <Real T>
[[gnu::visibility("default")]] void partial_fit(const Runtime& runtime, const Problem<T>& problem,
                                                const Options& options, Result<T>& model);

/// Labels the rows by the centroids in `problem.start`. Uses the options' metric and kernel. Under
/// the cosine metric, centroids that are not at unit length are scaled to it.
template <Real T>
[[gnu::visibility("default")]] Labelling predict(const Runtime& runtime, const Problem<T>& problem,
                                                 const Options& options);

}  // namespace coexec::kmeans
#pragma GCC visibility pop
