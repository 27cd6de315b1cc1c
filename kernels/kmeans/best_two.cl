// The nearest two centroids of each row of a tile, from the scorer's blocks. Each part of a quad
// keeps its own best two for the quad's rows, and work-item i then merges the four for row i.
//
//   found, label  [part][row of the tile]
//   candidates    [place in the list][row of the tile]
//
// It has no build options of its own.
#include "kernels/kmeans/arguments.cl"

#if FUSED
// A doubtful row's candidates are listed up to this many. Any more are measured as they are found,
// which keeps fewer work-items busy.
#define MOST_CANDIDATES 8

typedef struct {
  Stage stage;
  uint rows[GROUP];
  // What each part of a quad has found, by row.
  union {
    score two[2];  // The best, and the second.
    ulong bits;    // When listing: of the nearest candidate that was not listed.
  } found[4][GROUP];
  uint label[4][GROUP];
#if FILTERED
  float2 sizes[4][GROUP];
  float limits[GROUP];  // Candidates are listed for the rows whose scores reach these.
  uint counts[GROUP];
  uint candidates[MOST_CANDIDATES][GROUP];
#endif
} TileSearch;

typedef struct {
  score best;
  score second;
  uint label;
} Top;

INLINE void keep_best_two(Top* top, const score scores[SPAN], uint first, uint k) {
#if FILTERED
  // With a score's place in its low bits, one minimum finds both. A zero would become a denormal,
  // so it is first made 2^-60, which is far below the bound's floor. Scores are float32 for float64
  // rows too, where DENORMALS says nothing of them.
  const float before = top->best;
#pragma unroll
  for (uint i = 0; i < SPAN; ++i) {
    const float normal = (DOUBLE || !DENORMALS) && scores[i] == 0 ? 0x1p-60f : scores[i];
    const float marked = as_float((as_uint(normal) & ~31u) | i);
    top->second = fmin(top->second, fmax(top->best, marked));
    top->best = fmin(top->best, marked);
  }
  if (top->best != before) top->label = base_of(first, as_uint(top->best) & 31);
#else
#pragma unroll
  for (uint i = 0; i < SPAN; ++i) {
    const real distance = base_of(first, i) < k ? scores[i] : INFINITY;
    if (distance < top->best) top->label = base_of(first, i);
    top->second = fmin(top->second, fmax(top->best, distance));
    top->best = fmin(top->best, distance);
  }
#endif
}

// Distances are not negative, so their bits are in order, and comparing bits flushes nothing.
typedef struct {
  ulong bits;
  uint label;
} Nearest;

INLINE void prefer(Nearest* nearest, ulong bits, uint label) {
  if (bits < nearest->bits || (bits == nearest->bits && label < nearest->label)) {
    *nearest = (Nearest){bits, label};
  }
}

INLINE void try_centroid(Nearest* nearest, const Operands* in, uint row, uint c) {
  const real distance =
      careful_distance(in->rows + (size_t)row * DIMS, in->base + (size_t)c * DIMS);
  prefer(nearest, bits_of(distance), c);
}

#if FILTERED
INLINE void list_candidate(local TileSearch* search, const Operands* in, uint slot, uint c) {
  const uint at = atomic_inc(&search->counts[slot]);
  if (at < MOST_CANDIDATES) {
    search->candidates[at][slot] = c;
    return;
  }
  Nearest nearest = {search->found[PART][slot].bits, search->label[PART][slot]};
  try_centroid(&nearest, in, search->rows[slot], c);
  search->found[PART][slot].bits = nearest.bits;
  search->label[PART][slot] = nearest.label;
}
#endif

// The best two for row ME of the tile, ties to the lowest. A filter that is `listing` finds the
// candidates instead.
INLINE Top sweep(local TileSearch* search, const Operands* in, bool listing) {
  Tile tile;
  load_tile(&tile, in, search->rows);
  Top tops[4];
#pragma unroll
  for (uint r = 0; r < 4; ++r) {
    tops[r] = (Top){INFINITY, INFINITY, 0};
    if (!listing) continue;
    search->found[PART][QUAD + r].bits = ULONG_MAX;
    search->label[PART][QUAD + r] = 0;
  }

  for (uint first = 0; first < in->base_count; first += BLOCK) {
    score scores[4][SPAN];
    score_block(&search->stage, &tile, in, first, scores);
#pragma unroll
    for (uint r = 0; r < 4; ++r) {
      if (!listing) keep_best_two(&tops[r], scores[r], first, in->base_count);
#if FILTERED
      if (!listing) continue;
      uint found = 0;
#pragma unroll
      for (uint i = 0; i < SPAN; ++i)
        found |= (uint)(scores[r][i] <= search->limits[QUAD + r]) << i;
      for (; found != 0; found &= found - 1) {
        const uint c = base_of(first, 31 - clz(found & -found));
        if (c < in->base_count) list_candidate(search, in, QUAD + r, c);
      }
#endif
    }
  }

#pragma unroll
  for (uint r = 0; r < 4; ++r) {
#if FILTERED
    search->sizes[PART][QUAD + r] = tile.sizes[r];
#endif
    if (listing) continue;
    search->found[PART][QUAD + r].two[0] = tops[r].best;
    search->found[PART][QUAD + r].two[1] = tops[r].second;
    search->label[PART][QUAD + r] = tops[r].label;
  }
  SYNC;
  Top top = {INFINITY, INFINITY, 0};
  for (uint part = 0; part < 4 && !listing; ++part) {
    const score best = search->found[part][ME].two[0];
    const uint label = search->label[part][ME];
    if (best < top.best || (best == top.best && label < top.label)) top.label = label;
    top.second = fmin(fmin(top.second, search->found[part][ME].two[1]), fmax(top.best, best));
    top.best = fmin(top.best, best);
  }
  return top;
}

#if FILTERED
// After a sweep that listed: decides row ME among its candidates, by the definition.
INLINE uint recheck(local const TileSearch* search, const Operands* in) {
  Nearest nearest = {ULONG_MAX, 0};
  for (uint part = 0; part < 4; ++part)
    prefer(&nearest, search->found[part][ME].bits, search->label[part][ME]);
  for (uint i = 0; i < min(search->counts[ME], (uint)MOST_CANDIDATES); ++i) {
    try_centroid(&nearest, in, search->rows[ME], search->candidates[i][ME]);
  }
  return nearest.label;
}
#endif
#endif
