// Standardising columns to zero mean and unit variance.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::table {

struct Scaling : Standardisation {
  /// From exact sums. A column that is constant, or is so but for rounding, is not magnified.
  static Scaling of(const Runtime& runtime, const Table& table, const Collective& ranks = alone());

  /// Replaces each value with (x - mean) / scale, computed in double.
  void apply(const Runtime& runtime, Table& table) const;
  /// Back to the input's units: z × scale + mean, computed in double.
  template <Real T>
  std::vector<T> restore(std::vector<T> values) const {
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<T>(values[i] * scales[i % scales.size()] + means[i % means.size()]);
    }
    return values;
  }
};

/// Throws at the first value of these rows that is NaN or infinite.
void require_finite(const Table& table, Range some);

/// Suggests --standardize if one column has nearly all the variance, judging by a sample.
void note_dominant_column(const Runtime& runtime, const Table& table);

}  // namespace coexec::table
