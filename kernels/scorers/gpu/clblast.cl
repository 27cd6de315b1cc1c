// Scores from a matrix product that CLBlast has made of the narrowed rows and the panel.
//
//   packed    [row of the launch][column]
//   products  [base row][row of the launch]
//
// It has no build options of its own.
#include "kernels/scorers/gpu/narrow.cl"

#if SCORER == CLBLAST
typedef struct {
  uint unused;
} Stage;

typedef struct {
  uint rows[4];
  float2 sizes[4];  // This work-item's part of what narrow() adds up for each row.
} Tile;

#define base_of(first, i) ((first) + PART * SPAN + (i))

kernel void pack_rows(global const real* rows, uint begin, uint end, global const real* frame,
                      global float* packed) {
  float2 size = 0;
  for (uint at = get_global_id(0); at < (end - begin) * DIMS; at += get_global_size(0)) {
    packed[at] = narrow(frame, rows + (size_t)(begin + at / DIMS) * DIMS, at % DIMS, &size);
  }
}

INLINE void load_tile(Tile* tile, const Operands* in, local const uint* rows) {
#pragma unroll
  for (uint r = 0; r < 4; ++r) {
    tile->rows[r] = rows[QUAD + r] - in->begin;
    tile->sizes[r] = 0;
    for (uint j = PART; j < DIMS; j += 4) {
      narrow(in->frame, in->rows + (size_t)rows[QUAD + r] * DIMS, j, &tile->sizes[r]);
    }
  }
}

INLINE void score_block(local Stage* stage, Tile* tile, const Operands* in, uint first,
                        score scores[4][SPAN]) {
#pragma unroll
  for (uint i = 0; i < 4 * SPAN; ++i) {
    const uint c = base_of(first, i % SPAN);
    const uint at = min(c, in->base_count - 1) * (in->end - in->begin) + tile->rows[i / SPAN];
    scores[i / SPAN][i % SPAN] = in->terms[c] + in->products[at];
  }
}
#endif
