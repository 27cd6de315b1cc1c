#include "kernels/kmeans/groups.hpp"

#include <algorithm>
#include <numeric>

namespace coexec {
namespace {

/// Halves the points, as two-means would if its clusters had to be whole numbers of groups.
void divide(Rows<float> points, std::span<Label> members, std::size_t size) {
  constexpr int refinements = 4;
  if (members.size() <= size) return;
  const std::size_t groups = (members.size() + size - 1) / size;
  const std::size_t cut = groups / 2 * size;

  std::vector<float> axis(points.dims);
  std::vector<std::pair<float, Label>> along(members.size());
  for (int round = 0; round < refinements; ++round) {
    std::ranges::fill(axis, 0);
    for (std::size_t i = 0; i < members.size(); ++i) {
      const float share = i < cut ? -1.0F / static_cast<float>(cut)
                                  : 1.0F / static_cast<float>(members.size() - cut);
      const std::span point = points[members[i]];
      for (std::size_t j = 0; j < points.dims; ++j) axis[j] += share * point[j];
    }
    for (std::size_t i = 0; i < members.size(); ++i) {
      along[i] = {std::transform_reduce(axis.begin(), axis.end(), points[members[i]].begin(), 0.0F),
                  members[i]};
    }
    std::ranges::nth_element(along, along.begin() + static_cast<std::ptrdiff_t>(cut));
    std::ranges::transform(along, members.begin(), &std::pair<float, Label>::second);
  }
  divide(points, members.first(cut), size);
  divide(points, members.subspan(cut), size);
}

}  // namespace

std::vector<Label> order_in_groups(Rows<float> points, std::size_t size) {
  std::vector<Label> order(points.count);
  std::iota(order.begin(), order.end(), 0);
  divide(points, order, size);
  return order;
}

}  // namespace coexec
