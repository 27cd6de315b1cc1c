#include "apps/kmeans/breathing.hpp"

#include "apps/kmeans/lloyd.hpp"
#include "apps/kmeans/merging.hpp"
#include "apps/kmeans/splitting.hpp"
#include "kernels/distance/stored.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
class Breathing {
 public:
  Breathing(Dataset<T>& data, Result<T> best, StopRule<T>& stop_rule, const Options& options)
      : data_(data),
        best_(std::move(best)),
        k_(best_.sizes.size()),
        stop_rule_(stop_rule),
        options_(options),
        shard_(data, k_, options, {}) {}

  Result<T> run(const Context& context, Snapshot snapshot) {
    if (snapshot.stage == Stage::starts)
      snapshot = {.stage = Stage::breathing,
                  .depth = std::min(k_, std::max<std::size_t>(6, k_ / 8))};
    while (snapshot.stage == Stage::breathing) {
      snapshot.current = state_of(best_);
      if (context.on_snapshot) context.on_snapshot(snapshot);
      if (snapshot.depth == 0 || snapshot.steps >= options_.max_iterations || best_.inertia == 0) {
        snapshot = {.current = {snapshot.current.centroids},
                    .best = snapshot.current,
                    .stage = Stage::settling};
        break;
      }
      const double before = best_.inertia;
      breathe(snapshot.depth, Random(options_.seed).step(0).step(snapshot.steps++));
      if (best_.inertia > before * (1 - 0x1p-10)) snapshot.depth = 2 * snapshot.depth / 3;
    }
    wider_.reset();
    // A tie has the iterations' word on whether it has settled.
    Result<T> settled = iterate(shard_, options_, context, snapshot);
    return settled.inertia <= best_.inertia ? std::move(settled) : std::move(best_);
  }

 private:
  /// Counts its iterations, whatever becomes of them.
  Result<T> iterate(Shard<T>& shard, Options options, const Context& context, Snapshot from) {
    options.starts = 1;
    if (options.on_iteration) {
      options.on_iteration = [this](Progress progress) {
        progress.iteration += best_.iterations;
        options_.on_iteration(progress);
      };
    }
    Result<T> result = lloyd(shard, stop_rule_, options, context, std::move(from));
    result.iterations = best_.iterations += result.iterations;
    return result;
  }

  Result<T> try_out(Shard<T>& shard, const std::vector<T>& centroids, std::size_t most) {
    Options brief = options_;
    brief.iterations.reset();
    brief.max_iterations = most;
    return iterate(shard, brief, {}, {.current = {{centroids.begin(), centroids.end()}}});
  }

  std::vector<T> breathe_in(std::size_t depth, Random random) const {
    const StoredRows<T> rows = data_.rows();
    const Rows<T> centroids = rows_of(best_.centroids, rows.dims);
    const SharedArray<T> distances = data_.runtime().template allocate<T>(rows.count);
    data_.runtime().for_each(
        rows.count, light_chunk(rows.dims + 8), in_standard_mode([&](Range some) {
          StoredSelection(rows.slice(some))
              .paired(centroids, &best_.labels[some.begin], &distances[some.begin]);
        }));
    return split<T>(data_, centroids, {best_.labels, distances}, k_ + depth, random).centroids;
  }

  std::vector<T> breathe_out(Result<T> wide) const {
    std::vector<double> weights(wide.sizes.begin(), wide.sizes.end());
    if (data_.weighted())
      weights = total_by_cluster<T>(data_, weights.size(), wide.labels, {}).sums;
    return merge(data_, std::move(wide.centroids), std::move(weights), k_);
  }

  void breathe(std::size_t depth, Random random) {
    if (std::exchange(depth_, depth) != depth) wider_.emplace(data_, k_ + depth, options_, nullptr);
    const std::vector<T> merged = breathe_out(try_out(*wider_, breathe_in(depth, random), 5));
    // It has to beat a fit that has settled.
    Result<T> tried = try_out(shard_, merged, 15);
    if (tried.inertia < best_.inertia) best_ = std::move(tried);
  }

  Dataset<T>& data_;
  Result<T> best_;
  std::size_t k_;
  StopRule<T>& stop_rule_;
  const Options& options_;
  Shard<T> shard_;
  std::optional<Shard<T>> wider_;
  std::size_t depth_ = 0;  ///< How much wider that is.
};

}  // namespace

template <Real T>
Result<T> refine(Dataset<T>& data, Result<T> best, StopRule<T>& stop_rule, const Options& options,
                 const Context& context, Snapshot snapshot) {
  return Breathing<T>(data, std::move(best), stop_rule, options).run(context, std::move(snapshot));
}

template Result<float> refine(Dataset<float>&, Result<float>, StopRule<float>&, const Options&,
                              const Context&, Snapshot);
template Result<double> refine(Dataset<double>&, Result<double>, StopRule<double>&, const Options&,
                               const Context&, Snapshot);

}  // namespace coexec::kmeans
