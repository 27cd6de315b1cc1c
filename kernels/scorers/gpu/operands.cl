// What a scorer is given, and the shape of those that work in groups.
//
// A work-group scores a tile of GROUP rows against a block of base rows, which for k-means are the
// centroids. Four neighbouring work-items, a "quad", share four rows:
//
//                     block of 4 × SPAN base rows
//                   +--------+--------+--------+--------+
//   rows QUAD       | PART 0 | PART 1 | PART 2 | PART 3 |   each cell is scores[4][SPAN],
//     to QUAD + 3   |        |        |        |        |   in one work-item's registers
//                   +--------+--------+--------+--------+
//
// Such a scorer defines Stage, its local memory; Tile, its private state; load_tile();
// score_block(), for one block after another from begin_sweep() on; and base_of(), the base row of
// a score. Every work-item must make each call.
//
//   SCORER  0 for lanes.cl, or one of the three below
//   GROUP   work-items in a group
//   SPAN    base rows in a work-item's registers
#include "kernels/distance/distance.cl"

#define TILED 1
#define TENSOR 2
#define CLBLAST 3
// A filter's scores are estimates: see error_bound.cl. The others' are the definition.
#define FILTERED (SCORER > TILED)

#if SCORER != TENSOR
#define BYTES 0
#endif

#define begin_sweep(stage, tile, in, first)
#define PART (ME % 4)
#define QUAD (ME - PART)
#define BLOCK (4 * SPAN)
#if SCORER
#define IN_GROUPS __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#else
#define IN_GROUPS
#endif

#if FILTERED
typedef float score;
#else
typedef real score;
#endif

// Those after `base_count` are null where the scorer has no use for them.
typedef struct {
  global const real* rows;
  uint begin;  // Those of the rows that are to be scored.
  uint end;
  global const real* base;
  uint base_count;
  global const real* frame;
  global const uint4* panel;  // The narrowed base rows.
  global const float* terms;
  global const float* products;
  global const uint* copy;  // The narrowed rows: see copy.cl.
  global const float4* copy_terms;
  uint copy_at;  // Added to a row's number, which may wrap.
  bool upper;    // Whether scores are to show that a base row is near, not that it is far.
} Operands;

// A kernel that scores starts with these, which Scorer::run gives it, and makes its OPERANDS.
#define SCORER_PARAMETERS                                                               \
  global const real *rows, uint begin, uint end, global const real *base, uint skip,    \
      uint base_count, global const real *frame, global const uint4 *panel,             \
      global const float *terms, global const float *products, global const uint *copy, \
      global const float4 *copy_terms, uint copy_at
#define OPERANDS                                                                     \
  {                                                                                  \
    .rows = rows, .begin = begin, .end = end, .base = base + (size_t)skip * DIMS,    \
    .base_count = base_count, .frame = frame, .panel = panel, .terms = terms,        \
    .products = products, .copy = copy, .copy_terms = copy_terms, .copy_at = copy_at \
  }
