// The rows that are farthest from their neighbours, exactly as a full search would find them.
#pragma once

#include <coexec/rows.hpp>
#include <coexec/runtime.hpp>

#pragma GCC visibility push(default)
namespace coexec::outliers {

/// The distance to the kth neighbour, or the mean distance to all k.
enum class Score { kth, mean };

struct Options {
  std::size_t k = 5;
  std::size_t top = 10;
  Score score = Score::kth;
  std::uint64_t seed = 0;  ///< Of the order of the scan. It changes only the time.
  Metric metric = Metric::euclidean;
  Kernel kernel = Kernel::automatic;
};

struct Outlier {
  std::size_t row = 0;
  double score = 0;
};

struct Result {
  std::vector<Outlier> outliers;  ///< Strongest first, ties to the lowest row.
  std::size_t pairs = 0;          ///< Of rows that were compared.
};

template <Real T>
[[gnu::visibility("default")]] Result find(const Runtime& runtime, Rows<T> rows,
                                           const Options& options);

}  // namespace coexec::outliers
#pragma GCC visibility pop
