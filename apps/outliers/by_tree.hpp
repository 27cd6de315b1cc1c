// Outliers in a few columns: every row searches a k-d tree, and stops once its neighbours so far
// show that it is no leader.
#pragma once

#include <coexec/outliers.hpp>

namespace coexec::outliers {

/// None where a tree does not pay, or has no room.
template <Real T>
std::optional<Result> find_by_tree(const Runtime& runtime, Rows<T> rows, const Options& options);

}  // namespace coexec::outliers
