#include "apps/outliers/cells.hpp"

#include <numeric>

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
Cells<T>::Cells(const Runtime& runtime, Rows<T> rows, Kernel kernel, Random random)
    : order_(rows.count), storage_(rows.values().size()) {
  // Finding a row's cell then costs about as much as looking round it.
  const auto count = static_cast<std::size_t>(std::ceil(std::sqrt(rows.count) / 2));
  const Places shuffled = shuffle(rows.count, random);
  std::vector<T> values(count * rows.dims);
  const Rows<T> centres =
      gather_into(runtime, rows, std::span(shuffled).first(count), values.data());

  kmeans::Dataset<T> data(runtime, rows, {}, Metric::euclidean);
  kmeans::Assignment<T> assignment(data, count, {.kernel = kernel}, nullptr);
  assignment.restart(values);
  const std::span labels = assignment.measure().labels;
  starts_.resize(count + 1);
  for (const Label label : labels) ++starts_[label];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (const std::uint32_t row : shuffled) order_[--starts_[labels[row]]] = row;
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
std::vector<Range> Cells<T>::surroundings(std::size_t cell, std::size_t most) const {
  const std::size_t near = nearest_.size() / (starts_.size() - 1);
  std::vector<Range> runs;
  std::size_t total = 0;
  for (const Neighbour<T>& other : std::span(nearest_).subspan(cell * near, near)) {
    // Short runs at first, since most rows need no more.
    for (Range left{starts_[other.row], starts_[other.row + 1]}; !left.empty() && total < most;) {
      const std::size_t length =
          std::min({left.size(), most - total, std::max<std::size_t>(512, total)});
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
