// Builds k-d trees on all the workers, and says where one pays.
#pragma once

#include <coexec/runtime.hpp>

#include "kernels/distance/kd_tree.hpp"

namespace coexec {

/// Beyond these, a box rules out too little even where the rows have few dimensions of their own.
constexpr std::size_t most_tree_dims = 16;
/// A row or a box that a search measures takes about as long as this many pairs of a full search.
constexpr std::size_t tree_step_cost = 6;

/// The rows are numbered from `first`.
template <Real T>
KdTree<T> build_tree(const Runtime& runtime, Rows<T> rows, std::size_t first = 0);

/// What one takes for each row, while it is built.
template <Real T>
std::size_t tree_row_bytes(std::size_t dims) {
  return dims * sizeof(T) * 5 / 4 + 8;
}

/// Roughly, in three or four columns.
inline double tree_core_seconds(std::size_t rows, std::size_t queries, std::size_t k) {
  return 2e-7 * static_cast<double>(rows) + 1e-7 * static_cast<double>(queries * (k + 4));
}

/// Whether a tree could repay its building, as far as the shape tells.
bool tree_might_pay(std::size_t rows, std::size_t dims, std::size_t queries);

/// Whether it does, judging by searches for the k nearest in a tree of some of the base.
template <Real T>
bool tree_pays(const Runtime& runtime, Rows<T> base, Rows<T> queries, std::size_t k);

}  // namespace coexec
