// Moves rows between clusters' sums: the twin of cluster_sums.hpp.
//
//   a cluster  [ limb 0 of each column | limb 1 ... | the weight's limbs | the count of rows ]
//
// It has no build options of its own: the layout comes from the data, which a build does not wait
// for.
#include "kernels/exact/sums.cl"

typedef struct {
  uint bits;
  uint reciprocal;
  uint weight_at;
  uint rows_at;
  global const int* units;
} SumLayout;

// Moves column j of a row between two clusters' sums. Column DIMS stands for its weight and count.
INLINE void move_column(Words words, const SumLayout* layout, global const real* row, uint j,
                        Binary weight, int from_label, int to_label) {
  // With no cluster to leave, every word that `from` leads to is negative too.
  const long from = (long)from_label * (layout->rows_at + 1);
  const long to = (long)to_label * (layout->rows_at + 1);
  if (j < DIMS) {
    const Limbs limbs = {DIMS, layout->bits, layout->reciprocal, layout->units[j]};
    move_product(words, from + j, to + j, limbs, binary(row[j]), weight);
    return;
  }
  if (WEIGHTED) {
    const Limbs limbs = {1, layout->bits, layout->reciprocal, layout->units[DIMS]};
    move_integer(words, from + layout->weight_at, to + layout->weight_at, limbs, weight.size,
                 weight.exponent, false);
  }
  if (from >= 0) add_word(words, from + layout->rows_at, -1);
  add_word(words, to + layout->rows_at, 1);
}
