// What the searches on the 16-bit copy have in common.
#pragma once

#include <cmath>

#include "kernels/neighbours/lists.hpp"

namespace coexec {

inline Picks out_of_range_of(QuantisedRows rows) {
  Picks picks;
  const std::int32_t* end = rows.half_norms + rows.count;
  for (const auto* at = rows.half_norms; (at = std::find(at, end, out_of_range_norm)) != end;
       ++at) {
    picks.push_back(static_cast<std::uint32_t>(at - rows.half_norms));
  }
  return picks;
}

/// The score of a distance in steps, rounded down: a limit that must not be too low adds 1.
inline std::int32_t score_of(double distance) {
  return static_cast<std::int32_t>(
      std::min<double>(distance * distance / 2, out_of_range_norm - 4));
}

/// No row within this squared distance has a higher score.
template <Real T>
std::int32_t limit_for(const Quantiser<T>& quantiser, T squared) {
  return score_of(std::sqrt(double{squared}) * quantiser.scale() + quantiser.slack()) + 1;
}

/// Queries in 16 bits.
template <Real T>
struct QueryWords {
  QueryWords(const ScanFilter<T>& filter, Rows<T> queries) : packing(filter, queries) {
    packing.pack({0, queries.count});
  }
  QuantisedRows rows() const { return packing.points().packed; }

  Packing<T> packing;
};

}  // namespace coexec
