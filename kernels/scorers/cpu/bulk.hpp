// Where most of the rows lie, which is what a quantiser fits itself to.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include <coexec/rows.hpp>

namespace coexec {

template <Real T>
struct Bulk {
  std::vector<T> centre;
  double radius = 0;
};

/// How many rows are enough to judge by.
inline std::size_t sample_size(std::size_t dims) {
  return std::clamp<std::size_t>((std::size_t{1} << 16) / dims, 256, 1024);
}

/// Covers all the rows but a few outliers.
template <Real T>
Bulk<T> bulk_of(Rows<T> rows);

/// Covers only the densest part, for rows with heavy tails, or with a code such as 9999999 in many.
/// None if that is little smaller than `bulk`.
template <Real T>
std::optional<Bulk<T>> core_of(Rows<T> rows, const Bulk<T>& bulk);

}  // namespace coexec
