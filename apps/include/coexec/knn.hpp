// Exact nearest neighbours. The result is defined to the bit (docs/definitions.md).
#pragma once

#include <coexec/rows.hpp>
#include <coexec/runtime.hpp>

#pragma GCC visibility push(default)
namespace coexec::knn {

struct Options {
  std::size_t k = 1;
  Metric metric = Metric::euclidean;
  Kernel kernel = Kernel::automatic;
};

/// k of each for every query, nearest first, ties to the lowest row.
template <Real T>
struct Result {
  SharedArray<std::int64_t> indices;
  SharedArray<T> distances;
};

template <Real T>
[[gnu::visibility("default")]] Result<T> search(const Runtime& runtime, Rows<T> base,
                                                Rows<T> queries, const Options& options);

/// Each row against the others.
template <Real T>
[[gnu::visibility("default")]] Result<T> search(const Runtime& runtime, Rows<T> rows,
                                                const Options& options);

/// The commonest label among each query's k neighbours, ties to the smallest.
std::vector<Label> vote(const Runtime& runtime, std::span<const std::int64_t> indices,
                        std::size_t k, std::span<const Label> labels);

}  // namespace coexec::knn
#pragma GCC visibility pop
