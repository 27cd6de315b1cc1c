// What `assign` or `measure` has been given. assign.cl has the layout of each array.
//
// It has no build options of its own.
#include "kernels/exact/cluster_sums.cl"
#include "kernels/scorers/gpu/scorer.cl"

typedef struct {
  Operands in;
  bool base_may_underflow;
  bool cold;
  global int* labels;
  // For `assign`,
  bool summing;
  global const real* weights;
  SumLayout layout;
  global real* bounds;
  global const real* drift;
  // and for `measure`.
  global int* labels_out;
  global real* distances;
} Arguments;

INLINE void write_distance(const Arguments* args, uint row, uint label) {
  args->labels_out[row] = label;
  args->distances[row] =
      careful_distance(args->in.rows + (size_t)row * DIMS, args->in.base + (size_t)label * DIMS);
}
