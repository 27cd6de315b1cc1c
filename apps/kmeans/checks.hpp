// What k-means refuses. A check throws Error.
#pragma once

#include "apps/kmeans/context.hpp"
#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

/// `rows` are those that are fitted.
void validate(const Options& options, std::size_t k, std::size_t rows);
/// Methods that do not go together.
void check_methods(const Options& options, bool start_given);
void check_max_size(std::size_t max_size, std::size_t k, std::size_t rows);

/// Whether batches could have left it.
inline bool is_sound(const Seen& seen, std::size_t k) {
  const auto possible = [](double weight) { return weight >= 0 && weight <= 0x1p1000; };
  return seen.weights.size() == (seen.batches > 0 ? k : 0) &&
         std::ranges::all_of(seen.weights, possible);
}

template <Real T>
void check_centroids(const Dataset<T>& data, Rows<T> centroids, std::size_t k);
/// The kernels count on distances that do not overflow, and a file may hold anything.
template <Real T>
void check_resumed(const Dataset<T>& data, const Snapshot& snapshot);
/// For the methods that go on from rounded sums of weights and errors, which must stay finite.
template <Real T>
void check_headroom(const Dataset<T>& data, Rows<T> centroids);

}  // namespace coexec::kmeans
