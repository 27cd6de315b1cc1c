// The search of a hierarchy: each row against the centroids of one cell, by the definition.
//
//   cells      for each row, or null if all are in the first. Neighbours mostly have the same
//   starts     for each cell its first centroid, and then their number
//   slots      [row][keep], its nearest centroids in order, ties to the lowest
//   distances  for each row, to the nearest
#include "kernels/scorers/gpu/lanes.cl"

#define MOST_KEPT 3

typedef struct {
  real distances[MOST_KEPT];
  int slots[MOST_KEPT];
} Nearest;

// By their bits, which a device that flushes denormals still tells apart.
INLINE void offer(Nearest* nearest, real distance, int slot) {
  bool displaced = false;
#pragma unroll
  for (uint i = 0; i < MOST_KEPT; ++i) {
    const real old_distance = nearest->distances[i];
    const int old_slot = nearest->slots[i];
    displaced |= bits_of(distance) < bits_of(old_distance);
    if (!displaced) continue;
    nearest->distances[i] = distance, distance = old_distance;
    nearest->slots[i] = slot, slot = old_slot;
  }
}

kernel void search_cells(ulong first, ulong count, global const real* rows, global const int* cells,
                         global const uint* starts, global const real* centroids,
                         int centroids_may_underflow, uint keep, global int* slots,
                         global real* distances) {
  FOR_EACH_VECTOR(row, live, count) {
    Rows vector;
    load_rows(&vector, rows + row * DIMS, live);
    Nearest nearest[LANES];
    bool careful[LANES];
    for (uint lane = 0; lane < vector.live; ++lane) {
      for (uint i = 0; i < MOST_KEPT; ++i) nearest[lane].distances[i] = INFINITY;
      for (uint i = 0; i < MOST_KEPT; ++i) nearest[lane].slots[i] = 0;
      careful[lane] =
          !DENORMALS && (centroids_may_underflow || may_underflow(vector.first + lane * DIMS));
    }
    // Each run of lanes that have one cell.
    for (uint from = 0, to = 0; from < vector.live; from = to) {
      const int cell = cells ? cells[row + from] : 0;
      while (to < vector.live && (!cells || cells[row + to] == cell)) ++to;
      const uint end = starts[cell + 1];
      for (uint base = starts[cell]; base < end; base += TILE) {
        reals sums[TILE];
        measure_tile(&vector, centroids, base, end, TILE, sums);
#pragma unroll
        for (uint c = 0; c < TILE; ++c) {
          real found[LANES];
          store_lanes(sums[c], found);
          for (uint lane = from; lane < to && base + c < end; ++lane) {
            offer(&nearest[lane],
                  careful[lane] ? careful_distance(vector.first + lane * DIMS,
                                                   centroids + (size_t)(base + c) * DIMS)
                                : found[lane],
                  base + c);
          }
        }
      }
    }
    for (uint lane = 0; lane < vector.live; ++lane) {
      for (uint i = 0; i < keep; ++i) slots[(row + lane) * keep + i] = nearest[lane].slots[i];
      distances[row + lane] = nearest[lane].distances[0];
    }
  }
}
