// Exact sums of rows by cluster, in fixed point.
//
// Every value of a column, times its weight, is a whole number of that column's unit. A sum is held
// as limbs of `bits` bits in 64-bit words, and the spare bits take the carries of a whole pass. So
// words can be added in any order, by atomics or across machines, and a row that leaves a cluster
// is subtracted with no drift.
#pragma once

#include "kernels/common/extent.hpp"
#include "kernels/exact/exact_sum.hpp"

namespace coexec {

using Word = std::int64_t;

/// A cluster's words: `limbs` runs of `dims` words, the lowest first; the limbs of its weight, if
/// rows have weights; its number of rows.
struct SumLayout {
  /// `weights` is null for none.
  template <Real T>
  SumLayout(const Extent<T>& values, const Extent<T>* weights, std::size_t rows);

  std::size_t weight_at() const { return limbs * dims; }
  std::size_t rows_at() const { return weight_at() + weight_limbs; }
  std::size_t stride() const { return rows_at() + 1; }

  std::size_t dims;
  int bits;
  std::size_t limbs = 1;
  std::size_t weight_limbs = 0;
  std::vector<std::int32_t> units;  ///< The exponent of each column's unit, then the weights'.
  /// Laid out as the limbs. Adding one rounds a double to that limb's unit, and leaves the digit in
  /// the low bits. Empty if the products are not exact in double, or these would overflow.
  std::vector<double> splitters;
};

/// A row that changes cluster. Either end may be no_label.
struct Move {
  std::size_t row = 0;
  Label from = no_label;
  Label to = no_label;
};

/// Subtracts and adds each moved row in `sums`, the words of all clusters. `weights` may be empty.
template <Real T>
void apply_moves(const SumLayout& layout, Rows<T> rows, std::span<const T> weights,
                 std::span<const Move> moves, Word* sums);

/// Appends a move for each row, counted from `first`, whose label differs.
void list_moves(std::size_t first, std::span<const Label> before, const Label* after,
                std::vector<Move>& moves);

/// Empties the spare bits of one cluster's words, ready for another pass.
void carry(const SumLayout& layout, std::span<Word> cluster);

/// Both need carried words.
bool weightless(const SumLayout& layout, std::span<const Word> cluster);
/// The weighted mean, rounded once.
template <Real T>
void mean(const SumLayout& layout, std::span<const Word> cluster, std::span<T> centroid);

struct MeanDivisor {
  double weight = 0;  ///< In its own units.
  /// Of a quotient by it, from the estimate of a sum.
  double relative_error = 0;
  bool is_short = false;  ///< Whether it is exact, with at most 28 significant bits.
};

/// For mean(): writes those from `column` on that float64 proves, and returns the first it has
/// left.
std::size_t quick_means(const SumLayout& layout, const Word* cluster, const MeanDivisor& divisor,
                        std::size_t column, float* centroid);

}  // namespace coexec
