#include "apps/kmeans/shard.hpp"

#include <chrono>

#include "apps/kmeans/relocation.hpp"

namespace coexec::kmeans {

template <Real T>
Shard<T>::Shard(Dataset<T>& data, std::size_t k, const Options& options,
                std::function<void(std::size_t)> on_move)
    : home_(data),
      k_(k),
      options_(options),
      on_move_(std::move(on_move)),
      migration_(data.runtime(), data.ranks(), data.rows().count),
      state_(std::in_place, data, k, options) {}

template <Real T>
void Shard<T>::assign(std::size_t more) {
  const auto began = std::chrono::steady_clock::now();
  state_->assignment.assign(more);
  seconds_ = {std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count()};
}

template <Real T>
Shift Shard<T>::update() {
  auto& [data, totals, assignment] = *state_;
  seconds_ = totals.allreduce(seconds_[0]);
  const std::vector<Label> empty = totals.empty_clusters();
  Relocation<T> relocation;
  if (!empty.empty()) relocation = relocate<T>(data, k_, assignment.measure(), empty);
  const Rows<T> rows{relocation.values.data(), relocation.moves.size(), data.rows().dims};
  totals.apply(rows, relocation.weights, relocation.moves);
  const Shift shift = totals.update(assignment.centroids());
  // The totals must match the labels, which only a pass changes.
  for (Move& move : relocation.moves) std::swap(move.from, move.to);
  totals.apply(rows, relocation.weights, relocation.moves);
  return shift;
}

template <Real T>
void Shard<T>::rebalance(std::size_t passes_left) {
  if (!migration_.learn(seconds_, passes_left)) return;
  const std::vector<T> kept(centroids().begin(), centroids().end());
  // The old rows go first, so that a rank never holds both.
  state_.reset();
  moved_.reset();
  values_ = weights_ = {};
  const std::size_t dims = home_.rows().dims;
  values_ = migration_.from_home(home_.rows().values(), dims);
  if (home_.weighted()) weights_ = migration_.from_home(home_.weights(), 1);
  const Rows<T> rows{values_.data(), values_.size() / dims, dims};
  state_.emplace(moved_.emplace(home_, rows, weights_), k_, options_);
  restart(kept);
  if (on_move_) on_move_(rows.count);
}

template <Real T>
Labelling Shard<T>::summarise() {
  Labelling result = state_->assignment.summarise();
  result.labels = migration_.to_home(result.labels);
  return result;
}

template class Shard<float>;
template class Shard<double>;

}  // namespace coexec::kmeans
