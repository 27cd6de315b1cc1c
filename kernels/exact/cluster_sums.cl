// Moves rows between clusters' sums: the twin of cluster_sums.hpp.
//
//   a cluster  [ limb 0 of each column | limb 1 ... | the weight's limbs | the count of rows ]
//
//   BITS          in a limb
//   LIMBS         of each column. Without it, the program has no sums
//   WEIGHT_LIMBS  of the weight
#include "kernels/exact/sums.cl"

#ifdef LIMBS
#define WEIGHT_AT (LIMBS * DIMS)
#define ROWS_AT (WEIGHT_AT + WEIGHT_LIMBS)

// Moves column j of a row between two clusters' sums. Column DIMS stands for its weight and count.
void move_column(Words words, global const real* row, uint j, Binary weight,
                 global const int* units, int from_label, int to_label) {
  // With no cluster to leave, every word that `from` leads to is negative too.
  const long from = (long)from_label * (ROWS_AT + 1);
  const long to = (long)to_label * (ROWS_AT + 1);
  if (j < DIMS) {
    const Limbs limbs = {DIMS, BITS, units[j]};
    move_product(words, from + j, to + j, limbs, binary(row[j]), weight);
    return;
  }
  if (WEIGHTED) {
    const Limbs limbs = {1, BITS, units[DIMS]};
    move_integer(words, from + WEIGHT_AT, to + WEIGHT_AT, limbs, weight.size, weight.exponent,
                 false);
  }
  if (from >= 0) add_word(words + from + ROWS_AT, -1);
  add_word(words + to + ROWS_AT, 1);
}
#endif
