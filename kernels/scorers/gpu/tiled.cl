// The definition of distance, DEPTH columns at a time. Rows and base rows pass through local
// memory, so that reads of global memory are coalesced, whatever the rows and however wide.
//
//   local  rows[DEPTH][GROUP] and base[DEPTH][BLOCK], both transposed
//
//   DEPTH  columns in local memory at once
#include "kernels/scorers/gpu/operands.cl"

#if SCORER == TILED
typedef struct {
  real rows[DEPTH][GROUP + 4];  // Padded, or a row's values would share a bank.
  real base[DEPTH][BLOCK];
} Stage;

typedef struct {
  local const uint* rows;
  bool staged;  // Rows of no more than DEPTH columns stay there.
} Tile;

#define base_of(first, i) ((first) + PART * SPAN + (i))

INLINE void load_tile(Tile* tile, const Operands* in, local const uint* rows) {
  *tile = (Tile){rows, false};
}

INLINE void score_block(local Stage* stage, Tile* tile, const Operands* in, uint first,
                        score scores[4][SPAN]) {
#pragma unroll
  for (uint i = 0; i < 4 * SPAN; ++i) scores[i / SPAN][i % SPAN] = 0;

  // Columns past the last are zero on both sides, and add nothing.
  for (uint left = 0; left < DIMS; left += DEPTH) {
    if (!tile->staged) {
      // Every load is issued before the first is waited for.
      real values[DEPTH];
#pragma unroll
      for (uint i = 0; i < DEPTH; ++i) {
        const uint at = i * GROUP + ME, j = left + at % DEPTH;
        values[i] = j < DIMS ? in->rows[(size_t)tile->rows[at / DEPTH] * DIMS + j] : 0;
      }
#pragma unroll
      for (uint i = 0; i < DEPTH; ++i) {
        const uint at = i * GROUP + ME;
        stage->rows[at % DEPTH][at / DEPTH] = values[i];
      }
    }
    tile->staged = DIMS <= DEPTH;
    for (uint at = ME; at < BLOCK * DEPTH; at += GROUP) {
      const uint j = left + at % DEPTH;
      stage->base[at % DEPTH][at / DEPTH] =
          j < DIMS ? in->base[(size_t)min(first + at / DEPTH, in->base_count - 1) * DIMS + j] : 0;
    }
    SYNC;
    for (uint j = 0; j < DEPTH; ++j) {
#pragma unroll
      for (uint i = 0; i < 4 * SPAN; ++i) {
        const real e = stage->rows[j][QUAD + i / SPAN] - stage->base[j][PART * SPAN + i % SPAN];
        scores[i / SPAN][i % SPAN] = fma(e, e, scores[i / SPAN][i % SPAN]);
      }
    }
    SYNC;
  }
}
#endif
