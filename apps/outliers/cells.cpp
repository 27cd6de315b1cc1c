#include "apps/outliers/cells.hpp"

#include <numeric>

#include <coexec/sort.hpp>

#include "apps/kmeans/assignment.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/neighbours/search.hpp"

namespace coexec::outliers {

Places shuffle(std::size_t count, Random random) {
  Places order(count);
  for (std::uint32_t row = 0; row < count; ++row) {
    order[row] = row;
    std::swap(order[row], order[random.below(row, row + 1)]);
  }
  return order;
}

template <Real T>
std::vector<T> Cells<T>::arrange(const Runtime& runtime, Rows<T> rows, Kernel kernel,
                                 Random random) {
  // Finding a row's cell then costs about as much as looking round it.
  const auto count = static_cast<std::size_t>(std::ceil(std::sqrt(rows.count) / 2));
  const auto reserved = reserve_room(runtime, paged_ ? 0 : rows.count * sizeof(std::uint32_t));
  Places shuffled = paged_ ? Places() : shuffle(rows.count, random);
  for (std::size_t cell = 0; paged_ && cell < count; ++cell)
    shuffled.push_back(static_cast<std::uint32_t>(random.below(cell, rows.count)));
  std::vector<T> centres(count * rows.dims);
  gather_into(runtime, rows, std::span(shuffled).first(count), centres.data());

  order_ = runtime.allocate<std::uint32_t>(rows.count);
  starts_.resize(count + 1);
  {
    kmeans::Dataset<T> data(runtime, rows, {}, Metric::euclidean);
    kmeans::Assignment<T> assignment(data, count, {.kernel = kernel}, nullptr);
    assignment.restart(centres);
    const std::span labels = assignment.measure().labels;
    for (std::size_t row = 0; row < rows.count; ++row) {
      tend_at(runtime, row);
      ++starts_[labels[row] + (paged_ ? 1 : 0)];
      // There are under 2^15 cells.
      if (paged_)
        order_[row] = static_cast<std::uint32_t>(labels[row] << 16 | (random(row) & 0xffff));
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    if (!paged_) {
      for (const std::uint32_t row : shuffled) order_[--starts_[labels[row]]] = row;
      return centres;
    }
  }
  const SharedArray<std::int64_t> sorted = runtime.allocate<std::int64_t>(rows.count);
  sort::indices<std::uint32_t>(runtime, order_, sorted);
  runtime.for_each(rows.count, step_of(sizeof(std::int64_t)), [&](Range some) {
    std::copy_n(&sorted[some.begin], some.size(), &order_[some.begin]);
  });
  return centres;
}

// Shuffling takes a few numbers for each row, and touches them at random.
template <Real T>
Cells<T>::Cells(const Runtime& runtime, Rows<T> rows, Kernel kernel, Random random)
    : paged_(beyond_room(runtime, rows.count * (4 * sizeof(std::uint32_t) + sizeof(T)))) {
  const std::vector<T> values = arrange(runtime, rows, kernel, random);
  const std::size_t count = values.size() / rows.dims;
  const Rows<T> centres{values.data(), count, rows.dims};
  storage_ = runtime.allocate<T>(rows.values().size());
  rows_ = gather_into(runtime, rows, order_, storage_.data());

  const std::size_t near = std::min<std::size_t>(count, 64);
  nearest_.resize(count * near);
  runtime.for_each(count, 32, in_standard_mode([&](Range some) {
                     find_neighbours<T>(
                         centres.slice(some), {centres},
                         std::span(nearest_).subspan(some.begin * near, some.size() * near));
                   }));
}

template <Real T>
std::vector<Range> Cells<T>::surroundings(std::size_t cell, std::size_t most,
                                          std::size_t longest) const {
  const std::size_t near = nearest_.size() / (starts_.size() - 1);
  std::vector<Range> runs;
  std::size_t total = 0;
  for (const Neighbour<T>& other : std::span(nearest_).subspan(cell * near, near)) {
    // Short runs at first, since most rows need no more.
    for (Range left{starts_[other.row], starts_[other.row + 1]}; !left.empty() && total < most;) {
      const std::size_t length =
          std::min({left.size(), most - total, longest, std::max<std::size_t>(512, total)});
      runs.push_back({left.begin, left.begin + length});
      left.begin += length;
      total += length;
    }
  }
  return runs;
}

template class Cells<float>;
template class Cells<double>;

}  // namespace coexec::outliers
