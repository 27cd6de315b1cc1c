// What `assign` or `measure` has been given. assign.cl has the layout of each array.
//
// It has no build options of its own.
#include "kernels/exact/cluster_sums.cl"
#include "kernels/scorers/gpu/scorer.cl"

// These scorers label rows in one kernel. The tensor scorer has several: see tile_search.cl.
#define FUSED (SCORER == TILED || SCORER == CLBLAST)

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

// How much nearer a row's centroid is than any other, at least, from their defined distances.
INLINE real margin_between(real best, real second) {
  // The definition errs by ROOT_ERROR now, and again in the passes that skip the row; a third
  // covers higher orders. A root may err by 3 of float32's epsilons, even in float64, where Mesa's
  // is far from exact. The rest of this arithmetic errs by under 5 epsilons. Each of those four
  // distances may lose the root of DIMS × REAL_MIN to underflow, and this is twice that.
  const real error = 3 * ROOT_ERROR + 3 * FLT_EPSILON + 5 * REAL_EPSILON;
  return sqrt(second) * (1 - error) - sqrt(best) * (1 + error) - 8 * sqrt((real)DIMS * REAL_MIN);
}

// The same from a filter's bounds. The subtraction and the division err by a few epsilons of the
// margin, far under 0.1%.
#define unscaled(in, margin) (0.999f * (margin) / scale_of((in)->frame))

// The sum and the product round by half an epsilon each, so this is never too high.
INLINE real bound_for(real margin, real drift) {
  return margin > 0 ? (margin + drift) * (1 - 4 * REAL_EPSILON) : 0;
}

#define LOOK_AHEAD 8

// A bit for each of LOOK_AHEAD rows, `apart` from each other, that needs a search. They are tested
// together, since each takes two trips to memory.
INLINE uint open_rows(const Arguments* args, uint first, uint apart) {
  const bool bounded = args->bounds && !args->cold;
  real bounds[LOOK_AHEAD];
  int labels[LOOK_AHEAD];
#pragma unroll
  for (uint i = 0; i < LOOK_AHEAD; ++i) {
    const uint row = first + i * apart;
    bounds[i] = bounded && row < args->in.end ? args->bounds[row] : 0;
    labels[i] = bounded && row < args->in.end ? args->labels[row] : 0;
  }
  uint open = 0;
#pragma unroll
  for (uint i = 0; i < LOOK_AHEAD; ++i) {
    const bool skips = bounded && bounds[i] > args->drift[labels[i]];
    open |= (uint)(first + i * apart < args->in.end && !skips) << i;
  }
  return open;
}

INLINE void write_distance(const Arguments* args, uint row, uint label) {
  args->labels_out[row] = label;
  args->distances[row] =
      careful_distance(args->in.rows + (size_t)row * DIMS, args->in.base + (size_t)label * DIMS);
}
