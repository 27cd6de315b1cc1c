// Orders the centroids so that each group's lie together.
#pragma once

#include <numeric>

#include "apps/common/points.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/kmeans/groups.hpp"

namespace coexec::kmeans {

/// Group g is to have the places from `start(g)`, and `start(groups)` is the number of points.
template <class Start>
std::vector<Label> order_in_groups(const Runtime& runtime, Rows<float> points, std::size_t groups,
                                   Start start) {
  std::vector<Label> order(points.count);
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t parts = 1; parts < groups; parts *= 2) {
    const std::size_t chunk = light_chunk(8 * (points.values().size() / parts + 1));
    runtime.for_each(parts, chunk, in_standard_mode([&](Range some) {
                       for (std::size_t part = some.begin; part < some.end; ++part) {
                         const auto at = [&](std::size_t half) {
                           return start((2 * part + half) * groups / (2 * parts));
                         };
                         if (at(0) < at(1) && at(1) < at(2))
                           halve(points, {&order[at(0)], at(2) - at(0)}, at(1) - at(0));
                       }
                     }));
  }
  return order;
}

}  // namespace coexec::kmeans
