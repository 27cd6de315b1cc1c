// The tensor scorer's two searches of a tile: for each row's best two scores, and for its nearest
// centroid by the definition, among listed pairs.
//
// A part of a quad sees a quarter of the centroids. It deals their scores into a grid of COLUMNS
// columns, and keeps the least of each column, and the least two of the lines' minima. The second
// best shares a line or a column with the best, but not both, so one of those has it. That takes
// about two comparisons for a score, where keeping the best two outright takes five.
//
//   COLUMNS  of that grid, a power of two up to SPAN
#include "kernels/kmeans/arguments.cl"

#if SCORER == TENSOR
// Scores are compared as integers, which some GPUs do three at a time. A negative score stands for
// a distance of zero, so it does not matter that those are then out of order.
typedef struct {
  int best;
  int second;
  uint where;
} Least;

#define NO_LEAST ((Least){as_int(INFINITY), as_int(INFINITY), 0})

INLINE void keep_least(Least* least, int value, uint where) {
  least->where = value < least->best ? where : least->where;
  least->second = min(least->second, max(least->best, value));
  least->best = min(least->best, value);
}

// Of one part of a quad. The label can be wrong only if the two are equal.
typedef struct {
  float best[4][GROUP];
  float second[4][GROUP];
  uint label[4][GROUP];
} Quarters;

INLINE void find_best_two(local Stage* stage, const Operands* in, local const uint* rows,
                          local Quarters* found) {
  Tile tile;
  load_tile(&tile, in, rows);
  begin_sweep(stage, &tile, in, 0);
  Least lines[4];
  int columns[4][COLUMNS];
  UNROLL for (uint r = 0; r < 4; ++r) {
    lines[r] = NO_LEAST;
    UNROLL for (uint i = 0; i < COLUMNS; ++i) columns[r][i] = as_int(INFINITY);
  }
#pragma unroll 1
  for (uint first = 0; first < in->base_count; first += BLOCK) {
    score scores[4][SPAN];
    score_block(stage, &tile, in, first, scores);
    UNROLL for (uint at = 0; at < 4 * SPAN; at += COLUMNS) {
      const uint r = at / SPAN, left = at % SPAN;
      int line = as_int(scores[r][left]);
      UNROLL for (uint i = 0; i < COLUMNS; ++i) {
        line = min(line, as_int(scores[r][left + i]));
        columns[r][i] = min(columns[r][i], as_int(scores[r][left + i]));
      }
      keep_least(&lines[r], line, first + left);
    }
  }
  UNROLL for (uint r = 0; r < 4; ++r) {
    Least across = NO_LEAST;
    UNROLL for (uint i = 0; COLUMNS > 1 && i < COLUMNS; ++i) keep_least(&across, columns[r][i], i);
    const uint where = lines[r].where + across.where;
    found->best[PART][QUAD + r] = as_float(max(0, lines[r].best));
    found->second[PART][QUAD + r] = as_float(max(0, min(lines[r].second, across.second)));
    found->label[PART][QUAD + r] = base_of(where / BLOCK * BLOCK, where % BLOCK);
  }
  SYNC;
}

#define MOST_PAIRS (4 * GROUP)
#define NO_PAIR UINT_MAX
#define pair_of(slot, c) ((slot) << 24 | (c))

typedef struct {
  uint count;  // Which may pass MOST_PAIRS.
  uint listed[MOST_PAIRS];
  // Of the GROUP pairs that are being measured. Those of one row are chained from its `last`.
  real distances[GROUP];
  uint before[GROUP];
  uint last[GROUP];
} Pairs;

typedef struct {
  real best;
  real second;
  uint label;
} Nearest;

#define NO_NEAREST ((Nearest){INFINITY, INFINITY, 0})

// Measures the pairs, a work-item to each, and gives work-item i those of row i. Distances are not
// negative, so their bits are in order, and comparing bits flushes nothing.
INLINE void recheck(local Pairs* pairs, uint count, const Operands* in, local const uint* rows,
                    Nearest* nearest) {
#pragma unroll 1
  for (uint first = 0; first < count; first += GROUP) {
    pairs->last[ME] = NO_PAIR;
    SYNC;
    if (first + ME < count) {
      const uint slot = pairs->listed[first + ME] >> 24, c = pairs->listed[first + ME] & 0xffffff;
      pairs->distances[ME] =
          careful_distance(in->rows + (size_t)rows[slot] * DIMS, in->base + (size_t)c * DIMS);
      pairs->before[ME] = atomic_xchg(&pairs->last[slot], ME);
    }
    SYNC;
    for (uint at = pairs->last[ME]; at != NO_PAIR; at = pairs->before[at]) {
      const real distance = pairs->distances[at];
      const uint c = pairs->listed[first + at] & 0xffffff;
      const bool wins = bits_of(distance) < bits_of(nearest->best) ||
                        (bits_of(distance) == bits_of(nearest->best) && c < nearest->label);
      *nearest = wins ? (Nearest){distance, nearest->best, c}
                      : (Nearest){nearest->best, fmin(nearest->second, distance), nearest->label};
    }
  }
}

// Row ME's nearest, among all the centroids whose scores reach its limit.
INLINE Nearest find_among_all(local Stage* stage, local Pairs* pairs, const Operands* in,
                              local const uint* rows, local const float* limits) {
  Nearest nearest = NO_NEAREST;
  Tile tile;
  load_tile(&tile, in, rows);
  begin_sweep(stage, &tile, in, 0);
#pragma unroll 1
  for (uint first = 0; first < in->base_count; first += BLOCK) {
    score scores[4][SPAN];
    score_block(stage, &tile, in, first, scores);
    uint found[4] = {0};
    UNROLL for (uint at = 0; at < 4 * SPAN; ++at) found[at / SPAN] |=
        (uint)(scores[at / SPAN][at % SPAN] <= limits[QUAD + at / SPAN]) << at % SPAN;
    // What does not fit waits in `found` for the list to be emptied.
    for (uint count = MOST_PAIRS + 1; count > MOST_PAIRS;) {
      UNROLL for (uint r = 0; r < 4; ++r) {
        for (; found[r] != 0; found[r] &= found[r] - 1) {
          const uint c = base_of(first, 31 - clz(found[r] & -found[r]));
          if (c >= in->base_count) continue;
          const uint at = atomic_inc(&pairs->count);
          if (at >= MOST_PAIRS) break;
          pairs->listed[at] = pair_of(QUAD + r, c);
        }
      }
      SYNC;
      count = pairs->count;
      SYNC;
      if (count <= MOST_PAIRS && first + BLOCK < in->base_count) break;
      recheck(pairs, min(count, (uint)MOST_PAIRS), in, rows, &nearest);
      if (ME == 0) pairs->count = 0;
      SYNC;
    }
  }
  return nearest;
}
#endif
