// Labels rows with the lanes scorer, which suits a CPU and needs nothing of a device. A work-item
// takes a vector of rows through every centroid, and then sums those that moved.
//
// It has no build options of its own.
#include "kernels/kmeans/arguments.cl"

#if !SCORER
typedef uint Shared;

INLINE void try_tile(const Rows* rows, global const real* centroids, uint first, uint k, uint width,
                     reals* best, indices* label) {
  reals sums[TILE];
  measure_tile(rows, centroids, first, k, width, sums);
#pragma unroll
  for (uint c = 0; c < TILE; ++c) {
    if (c >= width) continue;
    *label = sums[c] < *best ? (indices)(first + c) : *label;
    *best = sums[c] < *best ? sums[c] : *best;
  }
}

// Each row's nearest centroid, ties to the lowest.
INLINE void find_nearest(const Rows* rows, global const real* centroids, uint k,
                         bool base_may_underflow, index labels[LANES]) {
  reals best = INFINITY;
  indices label = 0;
  uint first = 0;
  for (; first + SHORT_TILE < k; first += TILE)
    try_tile(rows, centroids, first, k, TILE, &best, &label);
  if (first < k) try_tile(rows, centroids, first, k, SHORT_TILE, &best, &label);
  store_lanes(label, labels);

#if !DENORMALS
  for (uint lane = 0; lane < rows->live; ++lane) {
    global const real* row = rows->first + lane * DIMS;
    if (!base_may_underflow && !may_underflow(row)) continue;
    // Distances are not negative, so their bits are in order, and comparing bits flushes nothing.
    uint least = UINT_MAX;
    for (uint c = 0; c < k; ++c) {
      const uint distance = as_uint(careful_distance(row, centroids + (size_t)c * DIMS));
      if (distance < least) labels[lane] = c;
      least = min(least, distance);
    }
  }
#endif
}

INLINE void write_distances(const Arguments* args) {
  FOR_EACH_VECTOR(row, live, args->in.end) {
    for (uint at = row; at < row + live; ++at) write_distance(args, at, args->labels[at]);
  }
}

INLINE void label_rows(local Shared* shared, const Arguments* args, Words words) {
  FOR_EACH_VECTOR(first, live, args->in.end) {
    Rows rows;
    index nearest[LANES];
    load_rows(&rows, args->in.rows + first * DIMS, live);
    find_nearest(&rows, args->in.base, args->in.base_count, args->base_may_underflow, nearest);
    for (uint lane = 0; lane < rows.live; ++lane) {
      const ulong row = first + lane;
      const int before = args->cold ? -1 : args->labels[row];
      if (!args->summing) write_distance(args, row, nearest[lane]);
      if (before == nearest[lane]) continue;
      args->labels[row] = nearest[lane];
      if (!args->summing) continue;
      if (args->bounds) args->bounds[row] = 0;
      for (uint j = 0; j <= DIMS; ++j) {
        move_column(words, &args->layout, rows.first + lane * DIMS, j,
                    weight_of(args->weights, row), before, nearest[lane]);
      }
    }
  }
}
#endif
