// Scans base rows against queries on the quantised copy. A score is half the squared distance
// there, or up to 1 less.
#pragma once

#include <functional>
#include <limits>

#include "kernels/scorers/cpu/quantiser.hpp"

namespace coexec {

/// A row out of range has zero words, and this in place of its norm, so no score of it reaches a
/// limit.
constexpr std::int32_t out_of_range_norm = std::numeric_limits<std::int32_t>::max();

struct QuantisedRows {
  const QuantisedWord* words = nullptr;
  const std::int32_t* half_norms = nullptr;
  std::size_t count = 0;
  std::size_t width = 0;
};

/// For each query, the base rows whose scores were not above its limit.
struct Shortlists {
  /// A score, then a row.
  using Entry = std::uint64_t;

  std::size_t room = 0;
  std::vector<Entry> entries;
  std::vector<std::uint32_t> sizes;
  std::vector<std::int32_t> limits;
  /// Called when a list is full. It must make room, and may lower the limit.
  std::function<void(std::size_t query)> prune;
};

struct ScanKernels {
  void (*half_norms)(const QuantisedWord* words, std::size_t count, std::size_t width,
                     std::int32_t* out);
  void (*shortlist)(QuantisedRows queries, QuantisedRows base, Shortlists& lists);
  /// Adds to `counts[query × level_count + level]` the base rows whose scores are not above each
  /// of `limits`, which has one level or all.
  void (*count)(QuantisedRows queries, QuantisedRows base, std::span<const std::int32_t> limits,
                std::uint32_t* counts);
};

const ScanKernels& scan_kernels();

}  // namespace coexec
