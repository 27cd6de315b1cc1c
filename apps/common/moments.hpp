// The means and spreads of columns, from exact sums.
#pragma once

#include <coexec/runtime.hpp>

#include "apps/distributed/collective.hpp"
#include "kernels/common/stored_rows.hpp"

namespace coexec {

struct Moments {
  /// Each exact, and rounded once.
  std::vector<double> means;
  /// For each column, the exact sum of (x - mean)², where each term is computed in double.
  std::vector<ExactSum> squares;
};

/// The values must be finite. A square too large for a double counts as the largest one.
template <Real T>
Moments moments(const Runtime& runtime, StoredRows<T> rows, const Collective& ranks);

}  // namespace coexec
