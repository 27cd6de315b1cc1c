// The first centroids. Each method picks k rows, and is defined in docs/definitions.md.
#pragma once

#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

/// The options are as resolve_starts() leaves them.
template <Real T>
std::vector<T> seed(Dataset<T>& data, std::size_t k, const Options& options, Random random);

/// The candidates in a step of greedy k-means++: 2 + ⌊ln k⌋.
std::size_t trials_for(std::size_t k);

/// The passes of k-means||.
constexpr std::size_t parallel_rounds = 5;

/// Greedy k-means++.
template <Real T>
std::vector<std::size_t> plus_plus(Dataset<T>& data, std::size_t k, const Options& options,
                                   Random random);

/// Says what Init::automatic means for a job of this size, and leaves one start where all would be
/// the same.
Options resolve_starts(Options options, bool start_given, std::size_t rows, std::size_t dims,
                       std::size_t k);

/// `count` different rows, all equally likely, in order.
std::vector<std::size_t> sample_rows(std::size_t rows, std::size_t count, Random random);

}  // namespace coexec::kmeans
