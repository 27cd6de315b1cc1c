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

kernel void pack_base(global const real* base, uint skip, uint count, global const real* frame,
                      global float* panel, global float* terms) {
  for (uint c = get_global_id(0); c < padded(count); c += get_global_size(0)) {
    global const real* point = base + (size_t)(skip + min(c, count - 1)) * DIMS;
    float2 size = 0;
    for (uint j = 0; j < DIMS; ++j) panel[(size_t)c * DIMS + j] = -narrow(frame, point, j, &size);
    terms[c] = c < count ? size.x / 2 : NO_SCORE;
    terms[padded(count) + c] = rho_of(size);
  }
}

kernel void pack_rows(global const real* rows, uint begin, uint end, global const real* frame,
                      global float* packed, global uint* wrong) {
  if (get_global_id(0) == 0) *wrong = 0;
  float2 size = 0;
  for (uint at = get_global_id(0); at < (end - begin) * DIMS; at += get_global_size(0)) {
    packed[at] = narrow(frame, rows + (size_t)(begin + at / DIMS) * DIMS, at % DIMS, &size);
  }
}

// CLBlast chooses its kernels by the product's size, and gives no sign if one of the first fails.
// So a diagonal of every product is done again here, which meets each row and each base row. This
// sum errs by u/2 of the terms' size at each column, and CLBlast's may by u. A product that passes
// is within 2.1u × DIMS × nm, and error_bound.cl allows 2.25u.
kernel void check_products(global const float* packed, uint rows, global const float* panel,
                           uint base_count, global const float* products, global uint* wrong) {
  for (uint i = get_global_id(0); i < max(rows, base_count); i += get_global_size(0)) {
    const uint row = i % rows, c = i % base_count;
    float sum = 0, size = 0;
    for (uint j = 0; j < DIMS; ++j) {
      const float term = packed[(size_t)row * DIMS + j] * panel[(size_t)c * DIMS + j];
      sum += term;
      size += fabs(term);
    }
    if (!(fabs(products[c * rows + row] - sum) <= 1.6f * DIMS * 0x1p-23f * size)) atomic_inc(wrong);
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
