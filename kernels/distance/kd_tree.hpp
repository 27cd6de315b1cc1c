// A k-d tree (Bentley, 1975) whose searches give exactly what the definition does, ties included.
//
// Rows are halved down to leaves, and four halvings make a node of 16 boxes, which a search
// measures at once. Its distance to a box is the definition's, to the box's nearest corner. Every
// step of the definition is monotonic, rounding included, so no row in the box is nearer: the bound
// needs no slack. A box that only ties is skipped if its lowest row would lose the tie.
#pragma once

#include <coexec/array.hpp>

#include "kernels/distance/matches.hpp"

namespace coexec {

template <Real T>
struct KdTree {
  static constexpr std::size_t fanout = 16;
  /// After the last leaf, since a search reads whole vectors.
  static constexpr std::size_t spare_values = 16;

  /// The boxes of the leaves, or of the nodes of the level below.
  struct Level {
    /// Box b of node n has its least value of column j at `(n × dims + j) × 2 × fanout + b`, and
    /// its greatest `fanout` later. An empty box lies at infinity.
    SharedArray<T> edges;
    SharedArray<std::uint32_t> lowest_rows;
  };

  std::size_t dims = 0;
  std::vector<Level> levels;          ///< From the leaves up to a single node.
  SharedArray<std::uint32_t> starts;  ///< Where each leaf's rows are.
  SharedArray<std::uint32_t> rows;
  SharedArray<T> values;  ///< A leaf at a time, and in it a column at a time.
};

/// Brings the query's list up to date with the tree's rows, or stops once its last is nearer than
/// `enough`. Returns how many rows and boxes it measured.
template <Real T>
using TreeSearch = std::size_t (*)(const KdTree<T>& tree, const T* query,
                                   std::span<Neighbour<T>> list, T enough);

template <Real T>
TreeSearch<T> tree_search();

/// Adds the tree's rows to each query's matches.
template <Real T>
void match_in_tree(const KdTree<T>& tree, Rows<T> queries, const Matches<T>& matches);

}  // namespace coexec
