// The float32 means that float64 arithmetic can prove to be rounded rightly, on vectors.
#pragma once

#include "kernels/exact/cluster_sums.hpp"

namespace coexec {

struct MeanDivisor {
  double weight = 0;  ///< In its own units.
  /// Of a quotient by it, from the estimate of a sum.
  double relative_error = 0;
  bool is_short = false;  ///< Whether it is exact, with at most 28 significant bits.
};

/// Writes the means from `column` on, and returns the first that it has left.
std::size_t quick_means(const SumLayout& layout, const Word* cluster, const MeanDivisor& divisor,
                        std::size_t column, float* centroid);

}  // namespace coexec
