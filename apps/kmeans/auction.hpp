// Gives rows to clusters of bounded size at nearly the least inertia, as docs/definitions.md has
// it.
//
// It is the auction of Bertsekas and Castañón (1989) for the transportation problem. All the rows
// that have no place bid at once, so their order does not matter, nor the rank that each is on.
#pragma once

#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

/// About the most that a row's bids take, which cannot go to a file.
constexpr std::size_t auction_row_bytes = 80;

template <Real T>
struct Places {
  SharedArray<Label> labels;
  SharedArray<T> distances;
};

/// There must be room for all the rows, and at least two centroids.
template <Real T>
Places<T> auction(const Dataset<T>& data, Rows<T> centroids, std::size_t max_size, Kernel kernel);

}  // namespace coexec::kmeans
