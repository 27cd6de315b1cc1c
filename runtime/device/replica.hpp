// A device's copy of one array.
#pragma once

#include <vector>

#include "runtime/arrays/array_state.hpp"
#include "runtime/opencl/memory.hpp"

namespace coexec::detail {

/// Per-item arrays are cut into segments, each one buffer, made when first used. So an array may
/// be larger than a buffer, and a device pays only for its own share. Others have one segment.
struct Replica {
  std::vector<Block> segments;
  std::size_t segment_items = 0;  ///< A power of two, so that the cuts of different arrays nest.
  std::size_t charged = 0;        ///< Bytes of the budget.
  std::size_t copied = 0;         ///< Those of them that hold a copy of an input.
  std::uint64_t version = 0;      ///< Of the host's array, when it was copied.
  Intervals valid;                ///< An input's items that are here.
  bool streamed = false;          ///< A cache that did not fit.

  /// Calls `visit(block, offset in items, part)` for each segment's part of `items`.
  template <class Visit>
  void for_parts(Range items, Visit visit) const {
    for (std::size_t at = items.begin; at < items.end;) {
      const std::size_t segment = at / segment_items;
      const Range part{at, std::min(items.end, (segment + 1) * segment_items)};
      visit(segments[segment], at - segment * segment_items, part);
      at = part.end;
    }
  }
};

}  // namespace coexec::detail
