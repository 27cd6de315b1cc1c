// For one row, finds the centroids that its bounds or its scores leave open.
//
// Centroid c is in group c mod `groups`, so a group's least is found lane by lane. `open` gets a
// bit for each slot, and a group's new lower bound covers those of its slots that are not open.
#pragma once

#include "kernels/kmeans/bound.hpp"
#include "kernels/scorers/cpu/byte_scorer.hpp"

namespace coexec {

struct Grouping {
  std::size_t groups = 0;  ///< A multiple of 32,
  std::size_t slots = 0;   ///< and one of that.
};

struct OpenSlotKernels {
  /// If every lower bound less its group's drift is above `upper`, stores those and returns true.
  bool (*stays_closed)(Bound* lower, const Bound* group_drift, std::size_t groups, Bound upper);
  /// Opens the slots whose group's bound, less their own drift, is not above `upper`, and counts
  /// them.
  std::size_t (*open_by_bounds)(Bound* lower, const Bound* drift, Grouping grouping, Bound upper,
                                std::uint32_t* open);
  /// Opens those whose score is not above `limit`. A bound is `unit` times the root of a score.
  /// `lower` may be null.
  std::size_t (*open_by_scores)(const float* scores, Grouping grouping, float limit, float unit,
                                Bound* lower, std::uint32_t* open);
  /// A slot with the least score.
  std::size_t (*least)(const float* scores, std::size_t slots);
  /// Appends the open slots of at most 256 `rows`, whose bits are `words` apart, from those of row
  /// `first`.
  void (*list)(const std::uint32_t* open, std::size_t words, std::size_t first,
               std::span<const std::uint32_t> rows, std::size_t k, BytePairs& pairs);
  /// Brings each pair's lower bound into its group's.
  void (*fold)(const BytePairs& pairs, const std::uint16_t* group_of, std::size_t groups,
               float unit, Bound* lower);
};

const OpenSlotKernels& open_slot_kernels();

}  // namespace coexec
