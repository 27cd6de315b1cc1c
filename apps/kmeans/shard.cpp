#include "apps/kmeans/shard.hpp"

#include <chrono>

#include "apps/kmeans/relocation.hpp"

namespace coexec::kmeans {

template <Real T>
Shard<T>::Lot::Lot(const Shard& shard, SharedArray<T> rows, SharedArray<T> row_weights)
    : values(std::move(rows)),
      weights(std::move(row_weights)),
      data(shard.home_,
           Rows<T>{values.data(), values.size() / shard.home_.rows().dims, shard.home_.rows().dims},
           weights),
      totals(data, shard.k_),
      assignment(data, shard.k_, shard.options_, &totals) {}

template <Real T>
Shard<T>::Shard(Dataset<T>& data, std::size_t k, const Options& options,
                std::function<void(std::size_t)> on_move)
    : home_(data),
      k_(k),
      options_(options),
      on_move_(std::move(on_move)),
      migration_(data.runtime(), data.ranks(), data.rows().count),
      balancer_(migration_.held()),
      totals_(data, k),
      assignment_(data, k, options, &totals_) {}

template <Real T>
void Shard<T>::restart(std::span<const T> centroids) {
  assignment_.restart(centroids);
  for (Lot& lot : lots_) lot.assignment.restart(centroids);
}

template <Real T>
std::span<T> Shard<T>::centroids() {
  assignment_.fetch();
  if (assignment_.residence().arrears() > 0) {
    pass(more_, false);
    catch_up();
  }
  return assignment_.centroids();
}

template <Real T>
void Shard<T>::pass(std::size_t more, bool may_reside) {
  const auto began = std::chrono::steady_clock::now();
  assignment_.assign(more, may_reside);
  for (Lot& lot : lots_) {
    std::ranges::copy(assignment_.centroids(), lot.assignment.centroids().begin());
    lot.assignment.assign(more);
  }
  seconds_ = {seconds_since(began)};
}

template <Real T>
void Shard<T>::catch_up() {
  for (std::size_t left = assignment_.residence().take_arrears(); left-- > 0;) {
    update_on_host();
    pass(more_ + left, false);
  }
}

template <Real T>
void Shard<T>::assign(std::size_t more) {
  more_ = more;
  pass(more, home_.ranks().size() == 1);
  if (!assignment_.residence().active()) catch_up();
}

template <Real T>
Shift Shard<T>::update() {
  Residence& residence = assignment_.residence();
  if (residence.active()) {
    if (const UpdateReport report = residence.update(); !report.left_to_host) {
      if (residence.wants_fetch()) assignment_.fetch();
      return {report.movement.rounded(), report.any_moved};
    }
    assignment_.come_home();
    pass(more_, false);
    catch_up();
  }
  const auto began = std::chrono::steady_clock::now();
  const Shift shift = update_on_host();
  residence.host_took(seconds_since(began));
  return shift;
}

template <Real T>
Labelling Shard<T>::summarise() {
  centroids();
  return assignment_.summarise(measure());
}

template <Real T>
Shift Shard<T>::update_on_host() {
  std::vector<const Totals<T>*> others;
  for (const Lot& lot : lots_) others.push_back(&lot.totals);
  seconds_ = totals_.allreduce(seconds_[0], others);
  const std::vector<Label> empty = totals_.empty_clusters();
  Relocation<T> relocation;
  if (!empty.empty()) relocation = relocate<T>(home_, k_, measure(), empty);
  return update_with(std::move(relocation), totals_, assignment_.centroids(), home_.rows().dims);
}

template <Real T>
void Shard<T>::rebalance(std::size_t passes_left) {
  if (home_.ranks().size() > 1 && balancer_.learn(seconds_, passes_left)) deal(balancer_.shares());
}

template <Real T>
std::size_t Shard<T>::borrowed() const {
  std::size_t rows = 0;
  for (const Lot& lot : lots_) rows += lot.assignment.rows();
  return rows;
}

/// Narrow rows travel so, and are widened where they arrive.
template <Real T>
SharedArray<T> Shard<T>::arriving_rows() const {
  StoredRows<T> rows = home_.rows();
  if (!rows.narrow()) return migration_.arrivals(rows.native().values(), rows.dims);
  const auto halves = migration_.arrivals<std::uint16_t>(
      {static_cast<const std::uint16_t*>(rows.data), rows.count * rows.dims}, rows.dims);
  const auto lengths = home_.metric() == Metric::cosine
                           ? migration_.arrivals<double>({rows.lengths, rows.count}, 1)
                           : SharedArray<double>();
  rows.data = halves.data();
  rows.count = halves.size() / rows.dims;
  rows.lengths = lengths.data();
  return widened(home_.runtime(), rows);
}

template <Real T>
void Shard<T>::deal(const Shares& shares) {
  // Each lot adds a pass's fixed costs to an iteration, so beyond these the last is fetched again.
  constexpr std::size_t most_lots = 3;
  const std::size_t share = shares[home_.ranks().rank()];
  const auto held = [&] { return assignment_.rows() + borrowed(); };
  if (share > held() && lots_.size() == most_lots) lots_.pop_back();
  while (!lots_.empty() && held() - lots_.back().assignment.rows() >= share) lots_.pop_back();
  Assignment<T>& last = lots_.empty() ? assignment_ : lots_.back().assignment;
  if (held() > share) last.keep(last.rows() - (held() - share));

  migration_.deal(held(), shares);
  const SharedArray<T> values = arriving_rows();
  const SharedArray<T> weights =
      home_.weighted() ? migration_.arrivals(home_.weights(), 1) : SharedArray<T>();
  if (values.size() > 0) lots_.emplace_back(*this, values, weights).assignment.join(centroids());
  if (on_move_) on_move_(share);
}

template <Real T>
Measured<T> Shard<T>::measure() {
  const Measured<T> own = assignment_.measure();
  const SharedArray<Label> labels = home_.runtime().template allocate<Label>(borrowed());
  const SharedArray<T> distances = home_.runtime().template allocate<T>(borrowed());
  for (std::size_t at = 0; Lot & lot : lots_) {
    const Measured<T> measured = lot.assignment.measure();
    std::copy_n(measured.labels.begin(), lot.assignment.rows(), &labels[at]);
    std::copy_n(measured.distances.begin(), lot.assignment.rows(), &distances[at]);
    at += lot.assignment.rows();
  }
  migration_.to_home<Label>(labels, own.labels);
  migration_.to_home<T>(distances, own.distances);
  return own;
}

template class Shard<float>;
template class Shard<double>;

}  // namespace coexec::kmeans
