// Where most of the rows lie, which is what a quantiser fits itself to.
#pragma once

#include <optional>
#include <vector>

#include <coexec/rows.hpp>

namespace coexec {

template <Real T>
struct Bulk {
  std::vector<T> centre;
  double radius = 0;
};

/// Covers all the rows but a few outliers, judging by a sample of at most `most`.
template <Real T>
Bulk<T> bulk_of(Rows<T> rows, std::size_t most = 1024);

/// Covers only the densest part, for rows with heavy tails, or with a code such as 9999999 in many.
/// None if that is little smaller than `bulk`.
template <Real T>
std::optional<Bulk<T>> core_of(Rows<T> rows, const Bulk<T>& bulk);

}  // namespace coexec
