// A query's nearest rows so far, in order.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include <coexec/rows.hpp>

namespace coexec {

template <Real T>
struct Neighbour {
  T distance = std::numeric_limits<T>::infinity();  ///< Squared.
  std::uint32_t row = std::numeric_limits<std::uint32_t>::max();

  friend bool operator<(const Neighbour& a, const Neighbour& b) {
    return a.distance < b.distance || (a.distance == b.distance && a.row < b.row);
  }
};

/// Keeps in `list` the best of it and of `found`, which is in order too.
template <Real T>
void merge_lists(std::span<Neighbour<T>> list, std::span<const Neighbour<T>> found) {
  std::size_t taken = 0;
  while (taken < std::min(found.size(), list.size()) &&
         found[taken] < list[list.size() - 1 - taken])
    ++taken;
  for (std::size_t kept = list.size() - taken; taken > 0;) {
    const std::size_t at = kept + taken - 1;
    list[at] = kept > 0 && found[taken - 1] < list[kept - 1] ? list[--kept] : found[--taken];
  }
}

/// The outlier search counts each row's neighbours within this many distances.
constexpr std::size_t level_count = 4;

}  // namespace coexec
