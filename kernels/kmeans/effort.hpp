// What a filter has done, counted in pairs of a row and a centroid.
#pragma once

#include <cstddef>

namespace coexec {

/// The definition takes about as long for a lone pair as for this many in a search of all
/// centroids.
constexpr std::size_t lone_pair_cost = 12;

struct Effort {
  Effort& operator+=(const Effort& other) {
    pairs += other.pairs;
    skipped += other.skipped;
    prefixed += other.prefixed;
    after_prefix += other.after_prefix;
    doubt += other.doubt;
    return *this;
  }

  std::size_t pairs = 0;
  std::size_t skipped = 0;       ///< By bounds.
  std::size_t prefixed = 0;      ///< Scored on a prefix,
  std::size_t after_prefix = 0;  ///< and of those, the ones that it left.
  /// What the filter's doubts cost, in pairs of a search by the definition alone.
  std::size_t doubt = 0;
};

}  // namespace coexec
