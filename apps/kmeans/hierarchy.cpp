#include "apps/kmeans/hierarchy.hpp"

#include "apps/kmeans/cell_search.hpp"
#include "apps/kmeans/means.hpp"
#include "apps/kmeans/mini_batch.hpp"
#include "apps/kmeans/splitting.hpp"

namespace coexec::kmeans {
namespace {

/// Mini-batches leave cells of more even size than Lloyd's algorithm does in as little time, and
/// the work in a cell goes by the square of its size.
template <Real T>
std::vector<T> fit_coarse(const Dataset<T>& data, std::size_t count, const Options& given,
                          Random random) {
  const Options options{
      .init = given.init, .kernel = given.kernel, .prune = given.prune, .batch = 8 * count};
  return fit_batches(data, count, {.most = 24}, options, {.batches = {.refines_seeds = false}}, {},
                     random)
      .centroids;
}

/// From the first after the cells to k. In d columns, about d + 1 children can lie evenly around
/// their parent. More would leave its middle empty, so narrow rows take several levels.
std::vector<std::size_t> level_sizes(std::size_t k, std::size_t cells, std::size_t dims) {
  std::vector sizes{k};
  while (sizes[0] / (dims + 1) >= 2 * cells) sizes.insert(sizes.begin(), sizes[0] / (dims + 1));
  return sizes;
}

template <Real T>
class HierarchicalFit {
 public:
  HierarchicalFit(const Dataset<T>& data, std::size_t k, std::vector<T> coarse)
      : data_(data),
        k_(k),
        cell_count_(coarse.size() / data.rows().dims),
        centroids_(std::move(coarse)),
        cells_(cell_count_),
        probes_(find_probes(data, centroids())) {
    std::iota(cells_.begin(), cells_.end(), 0);
  }

  Rows<T> centroids() const { return rows_of(centroids_, data_.rows().dims); }
  const std::vector<Label>& cells() const { return cells_; }

  void resume(const Snapshot& snapshot) {
    centroids_.assign(snapshot.current.centroids.begin(), snapshot.current.centroids.end());
    cells_ = snapshot.hierarchy.cells;
  }

  /// From the coarse centroids to k.
  void grow(Random random) {
    const SharedArray<Label> homes = data_.runtime().template allocate<Label>(data_.rows().count);
    data_.runtime().for_each(homes.size(), light_chunk(4), [&](Range rows) {
      for (std::size_t row = rows.begin; row < rows.end; ++row)
        homes[row] = probes_.cells[row * probes_.count];
    });
    Measured<T> measured{homes, probes_.distances};
    for (const std::size_t size : level_sizes(k_, cell_count_, data_.rows().dims)) {
      Children<T> children = split(data_, centroids(), measured, size, random.step(size));
      centroids_ = std::move(children.centroids);
      for (Label& parent : children.parents) parent = cells_[parent];
      cells_ = std::move(children.parents);
      if (size == k_) return;
      iterate(false, 2);
      means_.reset();
      measured = search(false, 1);
    }
  }

  /// Unless `probing`, a row sees its nearest cell alone.
  Shift iterate(bool probing, std::size_t more) {
    const Measured<T> measured = search(probing, more);
    if (!means_) means_.emplace(data_, cells_.size());
    const Shift shift = means_->update(measured, centroids_);
    follow(means_->relocated());
    return shift;
  }

 private:
  Measured<T> search(bool probing, std::size_t more) {
    if (!search_ || probing != probing_)
      search_.emplace(data_, probes_, probing ? probes_.count : 1, cell_count_, k_);
    probing_ = probing;
    return search_->run(centroids(), cells_, more);
  }

  /// A centroid that has gone to a far row joins the cell where that row can see it.
  void follow(std::span<const Move> relocated) {
    std::vector<std::size_t> members(cell_count_);
    for (const Label cell : cells_) ++members[cell];
    for (const Move& move : relocated) {
      if (members[cells_[move.to]] == 1) continue;
      --members[cells_[move.to]];
      ++members[cells_[move.to] = cells_[move.from]];
    }
  }

  const Dataset<T>& data_;
  std::size_t k_;
  std::size_t cell_count_;
  std::vector<T> centroids_;
  std::vector<Label> cells_;  ///< Of each centroid.
  Probes<T> probes_;
  std::optional<CellSearch<T>> search_;
  bool probing_ = false;
  std::optional<Means<T>> means_;
};

}  // namespace

std::size_t coarse_count(std::size_t k) {
  return static_cast<std::size_t>(std::sqrt(2 * static_cast<double>(k)));
}

template <Real T>
Result<T> fit_hierarchy(const Dataset<T>& data, std::size_t k, StopRule<T>& stop_rule,
                        const Options& options, const Context& context, Snapshot snapshot,
                        Random random) {
  constexpr std::size_t usual_iterations = 3;
  State& state = snapshot.current;
  std::vector<double>& coarse = snapshot.hierarchy.coarse;
  const bool fresh = state.centroids.empty();
  if (fresh) {
    const std::vector<T> fitted = fit_coarse(data, coarse_count(k), options, random);
    coarse.assign(fitted.begin(), fitted.end());
  }
  HierarchicalFit<T> fit(data, k, {coarse.begin(), coarse.end()});
  fresh ? fit.grow(random.step(3)) : fit.resume(snapshot);

  const std::size_t limit =
      options.iterations.value_or(std::min(options.max_iterations, usual_iterations));
  for (;;) {
    const std::span centroids = fit.centroids().values();
    if (context.on_snapshot) {
      state.centroids.assign(centroids.begin(), centroids.end());
      snapshot.hierarchy.cells = fit.cells();
      context.on_snapshot(snapshot);
    }
    if (state.iterations >= limit || state.converged)
      return {{}, {centroids.begin(), centroids.end()}, state.iterations, state.converged};
    const bool probing = state.iterations++ > 0;
    const Shift shift = fit.iterate(probing, probing ? limit - state.iterations : 0);
    const bool may_stop = probing && (state.iterations == limit || !options.iterations);
    state.converged = may_stop && stop_rule.settled(shift.squares);
    if (options.on_iteration)
      options.on_iteration({snapshot.start, state.iterations, shift.squares});
  }
}

template Result<float> fit_hierarchy(const Dataset<float>&, std::size_t, StopRule<float>&,
                                     const Options&, const Context&, Snapshot, Random);
template Result<double> fit_hierarchy(const Dataset<double>&, std::size_t, StopRule<double>&,
                                      const Options&, const Context&, Snapshot, Random);

}  // namespace coexec::kmeans
