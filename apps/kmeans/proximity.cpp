#include "apps/kmeans/proximity.hpp"

#include "apps/kmeans/unit_centroids.hpp"
#include "apps/knn/index.hpp"
#include "kernels/distance/stored.hpp"

namespace coexec::kmeans {
namespace {

/// Keeps in `best` the nearest of it and of `more`, `count` for each centroid. The distances are
/// still squared, and all of `more` are later rows.
template <Real T>
void keep_nearest(std::vector<Representative<T>>& best, std::span<const Representative<T>> more,
                  std::size_t count) {
  std::vector<Representative<T>> both(2 * count);
  for (std::size_t at = 0; at < best.size(); at += count) {
    const std::span own = std::span(best).subspan(at, count);
    std::ranges::merge(own, more.subspan(at, count), both.begin(), {}, &Representative<T>::distance,
                       &Representative<T>::distance);
    std::copy_n(both.begin(), count, own.begin());
  }
}

}  // namespace

template <Real T>
Proximity<T>::Proximity(const Runtime& runtime, StoredRows<T> rows, Rows<T> centroids,
                        Metric metric)
    : runtime_(runtime),
      rows_(metric == Metric::cosine ? unit_rows(runtime, rows, unit_rows_) : rows),
      centroids_(unit_centroids(centroids, metric, unit_centroids_)) {}

template <Real T>
SharedArray<T> Proximity<T>::distances(std::span<const Label> labels) const {
  SharedArray<T> out = runtime_.allocate<T>(rows_.count);
  runtime_.for_each(
      rows_.count, light_chunk(rows_.dims), in_standard_mode([&](Range some) {
        const std::span own(&out[some.begin], some.size());
        StoredSelection(rows_.slice(some)).paired(centroids_, &labels[some.begin], own.data());
        for (T& distance : own) distance = std::sqrt(distance);
      }));
  return out;
}

template <Real T>
std::vector<Representative<T>> Proximity<T>::representatives(std::size_t count, Kernel kernel,
                                                             const Collective& ranks) const {
  const StandardFloatMode mode;
  const std::vector none(centroids_.count * count,
                         Representative<T>{0, std::numeric_limits<T>::infinity()});
  const std::size_t first_own = ranks.place(rows_.count).own.begin;
  // A search wants its rows in T, and numbers them in 32 bits.
  const std::size_t slab = std::min<std::size_t>(
      rows_.narrow() ? std::max(rows_.count / 8, 16 * step_of(rows_.dims * sizeof(T)))
                     : rows_.count,
      std::size_t{1} << 30);
  std::vector best = none;
  for (std::size_t first = 0; first < rows_.count; first += slab) {
    const StoredRows<T> some = rows_.slice({first, std::min(rows_.count, first + slab)});
    const SharedArray<T> wide = some.narrow() ? widened(runtime_, some) : SharedArray<T>();
    const Rows<T> base =
        some.narrow() ? Rows<T>{wide.data(), some.count, some.dims} : some.native();
    Extent<T> extent = extent_of(runtime_, base);
    extent.include(centroids_);
    const std::size_t k = std::min(count, base.count);
    const SharedArray<Neighbour<T>> lists =
        knn::Index<T>(runtime_, base, extent, kernel, {centroids_, centroids_.count, {k}})
            .search(centroids_, k);
    std::vector found = none;
    for (std::size_t at = 0; at < lists.size(); ++at)
      found[at / k * count + at % k] = {first_own + first + lists[at].row, lists[at].distance};
    keep_nearest<T>(best, found, count);
  }

  const std::vector<Representative<T>> all = ranks.join<Representative<T>>(best);
  best = none;
  for (std::size_t at = 0; at < all.size(); at += best.size())
    keep_nearest<T>(best, std::span(all).subspan(at, best.size()), count);
  for (Representative<T>& one : best) one.distance = std::sqrt(one.distance);
  return best;
}

template class Proximity<float>;
template class Proximity<double>;

}  // namespace coexec::kmeans
