// The nearest centroid of each row of a tile, from the scorer's blocks.
#if SCORER
// A doubtful row with more candidates than this is measured against every centroid.
#define MOST_CANDIDATES 8

typedef struct {
  Stage stage;
  uint rows[GROUP];
  // What each part of a quad has found, by row.
  score best[4][GROUP];
  score second[4][GROUP];
  uint label[4][GROUP];
#if FILTERED
  float2 sizes[4][GROUP];
  float limits[GROUP];  // Candidates are listed for the rows whose scores reach these.
  uint counts[GROUP];
  uint candidates[MOST_CANDIDATES][GROUP];
  uint crowded[GROUP];
  uint crowded_count;
  ulong distances[GROUP];
#endif
} Search;

typedef struct {
  score best;
  score second;
  uint label;
} Top;

INLINE void keep_best_two(Top* top, const score scores[SPAN], uint first, uint k) {
#if FILTERED
  // With a score's place in its low bits, one minimum finds both.
  const float before = top->best;
#pragma unroll
  for (uint i = 0; i < SPAN; ++i) {
    const float normal = !DENORMALS && scores[i] == 0 ? 0x1p-60f : scores[i];
    const float marked = as_float((as_uint(normal) & ~31u) | i);
    top->second = fmin(top->second, fmax(top->best, marked));
    top->best = fmin(top->best, marked);
  }
  if (top->best != before) top->label = centroid_of(first, as_uint(top->best) & 31);
#else
#pragma unroll
  for (uint i = 0; i < SPAN; ++i) {
    const real distance = centroid_of(first, i) < k ? scores[i] : INFINITY;
    if (distance < top->best) top->label = centroid_of(first, i);
    top->second = fmin(top->second, fmax(top->best, distance));
    top->best = fmin(top->best, distance);
  }
#endif
}

// The best two for row ME of the tile, ties to the lowest. A filter that is `listing` finds the
// candidates instead.
INLINE Top sweep(local Search* search, const Operands* in, bool listing) {
  Tile tile;
  load_tile(&tile, in, search->rows);
  Top tops[4];
#pragma unroll
  for (uint r = 0; r < 4; ++r) tops[r] = (Top){INFINITY, INFINITY, 0};

  for (uint first = 0; first < in->k; first += BLOCK) {
    score scores[4][SPAN];
    score_block(&search->stage, &tile, in, first, scores);
#pragma unroll
    for (uint r = 0; r < 4; ++r) {
      if (!listing) keep_best_two(&tops[r], scores[r], first, in->k);
#if FILTERED
      if (!listing) continue;
      uint found = 0;
#pragma unroll
      for (uint i = 0; i < SPAN; ++i)
        found |= (uint)(scores[r][i] <= search->limits[QUAD + r]) << i;
      for (; found != 0; found &= found - 1) {
        const uint c = centroid_of(first, 31 - clz(found & -found));
        const uint at = c < in->k ? atomic_inc(&search->counts[QUAD + r]) : MOST_CANDIDATES;
        if (at < MOST_CANDIDATES) search->candidates[at][QUAD + r] = c;
      }
#endif
    }
  }

#pragma unroll
  for (uint r = 0; r < 4; ++r) {
    search->best[PART][QUAD + r] = tops[r].best;
    search->second[PART][QUAD + r] = tops[r].second;
    search->label[PART][QUAD + r] = tops[r].label;
#if FILTERED
    search->sizes[PART][QUAD + r] = tile.sizes[r];
#endif
  }
  SYNC;
  Top top = {INFINITY, INFINITY, 0};
  for (uint part = 0; part < 4; ++part) {
    const score best = search->best[part][ME];
    const uint label = search->label[part][ME];
    if (best < top.best || (best == top.best && label < top.label)) top.label = label;
    top.second = fmin(fmin(top.second, search->second[part][ME]), fmax(top.best, best));
    top.best = fmin(top.best, best);
  }
  return top;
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
      careful_distance(in->data + (size_t)row * DIMS, in->centroids + (size_t)c * DIMS);
  prefer(nearest, bits_of(distance), c);
}

#if FILTERED
// After a sweep: decides row ME among its candidates, if it has any, by the definition.
INLINE uint recheck(local Search* search, const Operands* in) {
  Nearest nearest = {ULONG_MAX, 0};
  const uint count = search->counts[ME];
  if (count > MOST_CANDIDATES) search->crowded[atomic_inc(&search->crowded_count)] = ME;
  for (uint i = 0; count <= MOST_CANDIDATES && i < count; ++i) {
    try_centroid(&nearest, in, search->rows[ME], search->candidates[i][ME]);
  }
  SYNC;
  // One work-item would take too long over every centroid, so the group does a row at a time.
  for (uint i = 0; i < search->crowded_count; ++i) {
    const uint owner = search->crowded[i];
    Nearest part = {ULONG_MAX, 0};
    for (uint c = ME; c < in->k; c += GROUP) try_centroid(&part, in, search->rows[owner], c);
    search->distances[ME] = part.bits;
    search->label[0][ME] = part.label;
    SYNC;
    for (uint other = 0; ME == owner && other < GROUP; ++other) {
      prefer(&nearest, search->distances[other], search->label[0][other]);
    }
    SYNC;
  }
  return nearest.label;
}
#endif
#endif
