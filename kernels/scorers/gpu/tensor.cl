// Scores on tensor cores. A warp narrows its 32 rows to float16 as it loads them, and keeps them in
// private memory: in registers, up to 128 columns. So the copy costs no memory for each row, and
// streamed or scattered rows are no different from others.
//
// The order of the columns within a step does not matter, as long as the panel's is the same. So a
// work-item takes four adjacent ones:
//
//   fragments[step][pair of rows]  columns 16 × step + 4 × PART onwards, two to a word
//   panel                          [16 base rows][step][lane], a uint4 for each
//
// It has no build options of its own.
#include "kernels/scorers/gpu/mma.cl"
#include "kernels/scorers/gpu/narrow.cl"

#if SCORER == TENSOR
// The twin has barriers, which unrolling would only multiply.
#if PTX
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("nounroll")
#endif
#if STEPS <= 8
#define UNROLL_STEPS UNROLL
#elif PTX
#define UNROLL_STEPS _Pragma("unroll 2")
#else
#define UNROLL_STEPS UNROLL
#endif

typedef struct {
  uint4 fragments[STEPS][2];
  float2 sizes[4];  // This work-item's part of what narrow() adds up for each row.
} Tile;

#define base_of(first, i) ((first) + (i) / 2 * 8 + 2 * PART + (i) % 2)

INLINE uint narrow_pair(const Operands* in, uint row, uint j, float2* size) {
  global const real* point = in->rows + (size_t)row * DIMS;
  const uint low = half_bits(narrow(in->frame, point, j, size));
  return low | half_bits(narrow(in->frame, point, j + 1, size)) << 16;
}

INLINE void load_tile(Tile* tile, const Operands* in, local const uint* rows) {
#pragma unroll
  for (uint r = 0; r < 4; ++r) tile->sizes[r] = 0;
  UNROLL_STEPS
  for (uint step = 0; step < STEPS; ++step) {
    const uint j = 16 * step + 4 * PART;
#pragma unroll
    for (uint r = 0; r < 4; r += 2) {
      uint4 fragment;
      fragment.x = narrow_pair(in, rows[QUAD + r], j, &tile->sizes[r]);
      fragment.y = narrow_pair(in, rows[QUAD + r + 1], j, &tile->sizes[r + 1]);
      fragment.z = narrow_pair(in, rows[QUAD + r], j + 2, &tile->sizes[r]);
      fragment.w = narrow_pair(in, rows[QUAD + r + 1], j + 2, &tile->sizes[r + 1]);
      tile->fragments[step][r / 2] = fragment;
    }
  }
}

INLINE void score_block(local Stage* stage, Tile* tile, const Operands* in, uint first,
                        score scores[4][SPAN]) {
#pragma unroll
  for (uint i = 0; i < 4 * SPAN; ++i) {
    scores[i / SPAN][i % SPAN] = in->terms[base_of(first, i % SPAN)];
  }
  global const uint4* panel = in->panel + (size_t)first / 16 * STEPS * 32 + ME % 32;
  UNROLL_STEPS
  for (uint step = 0; step < STEPS; ++step) {
    UNROLL
    for (uint product = 0; product < SPAN; ++product) {
      const uint r = product % 2 * 2, i = product / 2 * 2;
      const uint4 b = panel[(i / 4 * STEPS + step) * 32];
      const float4 c =
          mma(stage, tile->fragments[step][r / 2], i % 4 == 0 ? b.xy : b.zw,
              (float4)(scores[r][i], scores[r][i + 1], scores[r + 1][i], scores[r + 1][i + 1]));
      scores[r][i] = c.x, scores[r][i + 1] = c.y;
      scores[r + 1][i] = c.z, scores[r + 1][i + 1] = c.w;
    }
  }
  // Warps that keep in step find a large panel's block in the first-level cache.
  if (PTX && STEPS > 4) SYNC;
}
#endif
