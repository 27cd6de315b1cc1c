// How much a search for outliers will do, as far as can be told before it starts.
#pragma once

#include "apps/common/points.hpp"

namespace coexec::outliers {

/// How soon most rows are dropped cannot be foreseen, but about this many get a full search.
inline std::size_t likely_searches(std::size_t top) {
  return 1000 + 8 * std::min<std::size_t>(top, 1 << 20);
}

}  // namespace coexec::outliers
