#include "apps/kmeans/shortlists.hpp"

#include "apps/knn/index.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/distance/distance.hpp"

namespace coexec::kmeans {
namespace {

/// Keeps the list in order, and as long.
template <Real T>
void keep_cheapest(std::span<Choice<T>> list, const Choice<T>& choice) {
  if (!(choice < list.back())) return;
  auto place = list.end() - 1;
  for (; place != list.begin() && choice < place[-1]; --place) *place = place[-1];
  *place = choice;
}

}  // namespace

template <Real T>
Shortlists<T>::Shortlists(const Dataset<T>& data, Rows<T> centroids, Kernel kernel)
    : data_(data),
      centroids_(centroids),
      length_(std::min<std::size_t>(8, centroids.count)),
      long_length_(std::min(std::clamp<std::size_t>(centroids.dims / 8, 16, 48), centroids.count)),
      lists_(data.runtime().template allocate<Neighbour<T>>(data.rows().count * length_)),
      long_lists_(data.runtime().template allocate<Neighbour<T>>(data.rows().count * long_length_)),
      last_prices_(data.runtime().template allocate<double>(data.rows().count)),
      paged_(beyond_room(data.runtime(), std::max(data.rows().bytes(),
                                                  long_lists_.size() * sizeof(Neighbour<T>)))) {
  const Runtime& runtime = data.runtime();
  const StoredRows<T> rows = data.rows();
  if (rows.count == 0) return;
  Extent<T> extent = data.extent();
  extent.include(centroids);
  knn::Index<T> index(runtime, centroids, extent, kernel, {data.sample(), rows.count, {length_}});
  // A search wants its rows in T, and its lists are held twice.
  const std::size_t slab =
      std::max(rows.count / (rows.narrow() ? 8 : 2), 4 * step_of(rows.dims * sizeof(T)));
  for (std::size_t first = 0; first < rows.count; first += slab) {
    const StoredRows<T> some = rows.slice({first, std::min(rows.count, first + slab)});
    const SharedArray<T> wide = some.narrow() ? widened(runtime, some) : SharedArray<T>();
    const SharedArray<Neighbour<T>> found = index.search(
        some.narrow() ? Rows<T>{wide.data(), some.count, some.dims} : some.native(), length_);
    copy_paged<Neighbour<T>>(runtime, found, &lists_[first * length_]);
  }
  runtime.for_each(rows.count, step_of(sizeof(double)),
                   [&](Range some) { std::fill_n(&last_prices_[some.begin], some.size(), -1); });
}

template <Real T>
auto Shortlists<T>::cheapest_listed(std::size_t row, std::span<const double> prices) const -> Two {
  Two two;
  for (const Neighbour<T> centroid : list(row))
    keep_cheapest<T>(two, priced(row, centroid, prices[centroid.row]));
  return two;
}

template <Real T>
void Shortlists<T>::renew(std::span<const std::size_t> rows, std::span<const double> prices) {
  constexpr std::size_t together = 1024;
  const std::size_t dims = centroids_.dims;
  std::vector<T> values(rows.size() * dims);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    data_.rows().copy_row(rows[i], &values[i * dims]);
    if (paged_) tend(data_.runtime());
  }
  std::vector<Choice<T>> best(rows.size() * long_length_);
  std::vector<T> distances(rows.size() * std::min(together, centroids_.count));
  for (std::size_t first = 0; first < centroids_.count; first += together) {
    const Range some{first, std::min(centroids_.count, first + together)};
    distance_kernels<T>().all_pairs(rows_of(values, dims), centroids_.slice(some),
                                    distances.data());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::span own(&best[i * long_length_], long_length_);
      for (std::uint32_t centroid = some.begin; centroid < some.end; ++centroid) {
        const T distance = distances[(centroid - first) * rows.size() + i];
        keep_cheapest(own, priced(rows[i], {distance, centroid}, prices[centroid]));
      }
    }
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::span own(&long_lists_[rows[i] * long_length_], long_length_);
    std::ranges::transform(std::span(&best[i * long_length_], long_length_), own.begin(),
                           &Choice<T>::centroid);
    last_prices_[rows[i]] = prices[own.back().row];
    if (paged_) tend(data_.runtime());
  }
}

template <Real T>
void Shortlists<T>::choose(std::span<const std::size_t> rows, std::span<const double> prices,
                           const std::function<void(std::size_t, const Two&)>& take) {
  const Runtime& runtime = data_.runtime();
  std::vector<std::vector<std::size_t>> by_worker(runtime.workers());
  // The fewer the rows, the farther apart.
  const std::size_t step =
      paged_ ? 1 + 1024 * rows.size() / std::max<std::size_t>(1, data_.rows().count) : 1024;
  runtime.for_each(rows.size(), step, in_standard_mode([&](const Chunk& some) {
                     for (std::size_t i = some.begin; i < some.end; ++i) {
                       const Two two = cheapest_listed(rows[i], prices);
                       const std::span own = list(rows[i]);
                       const Choice<T> last =
                           priced(rows[i], own.back(), std::max(0.0, last_prices_[rows[i]]));
                       if (own.size() < centroids_.count && last < two[1]) {
                         by_worker[some.worker].push_back(i);
                       } else {
                         take(i, two);
                       }
                     }
                   }));
  std::vector<std::size_t> spent;
  for (const auto& own : by_worker) spent.insert(spent.end(), own.begin(), own.end());
  renewals_ += spent.size();
  const std::size_t chunk = !paged_ && spent.size() > 128 * runtime.workers() ? 64 : 16;
  runtime.for_each(spent.size(), chunk, in_standard_mode([&](Range some) {
                     const std::span places = std::span(spent).subspan(some.begin, some.size());
                     std::vector<std::size_t> own;
                     for (const std::size_t i : places) own.push_back(rows[i]);
                     renew(own, prices);
                     for (const std::size_t i : places) take(i, cheapest_listed(rows[i], prices));
                   }));
}

template class Shortlists<float>;
template class Shortlists<double>;

}  // namespace coexec::kmeans
