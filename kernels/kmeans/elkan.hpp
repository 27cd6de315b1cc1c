// Finds each wide row's nearest centroid on the 8-bit copy.
//
// A row keeps an upper bound, and a lower bound for each centroid (Elkan, "Using the Triangle
// Inequality to Accelerate k-Means", 2003) or, where memory is short, for each few. Far more of
// them hold in many dimensions than those of large groups do. A row goes down these steps:
//
//   bounds      leave some centroids open; if too many,
//   prefix      scores all the centroids on a few principal axes; if it leaves too many,
//   whole       scores all of them on every column
//   pairs       scores the open ones, one by one
//   definition  measures those that might still be nearest
#pragma once

#include "kernels/common/stored_rows.hpp"
#include "kernels/kmeans/byte_centroids.hpp"
#include "kernels/kmeans/effort.hpp"

namespace coexec {

template <Real T>
struct ByteBatch {
  StoredRows<T> rows;
  ByteRows whole;
  ByteRows prefix;  ///< Empty, or for the centroids' prefix.
  Label* labels = nullptr;
  bool labelled = false;  ///< Whether those are the last pass's.
  BoundUse use = BoundUse::none;
  Bound* upper = nullptr;
  Bound* lower = nullptr;  ///< For each row, one for each group.
};

template <Real T>
Effort assign_wide(const ByteCentroids<T>& packed, Rows<T> centroids, const ByteBatch<T>& batch);

}  // namespace coexec
