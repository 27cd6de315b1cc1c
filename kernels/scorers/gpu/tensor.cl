// Scores the narrow copy: on tensor cores, or with each work-item's own dot products. A score is
// half a squared distance. For float16 it is an estimate, and for 8 bits a lower bound, or an upper
// one if the operands ask for that.
//
//   HOLD    1 keeps a tile's rows in registers, and 0 reads them again for each block
//   STAGES  parts of the panel on their way to local memory; 0 reads it from global memory
//   DEPTH   steps in such a part
#include "kernels/scorers/gpu/mma.cl"
#include "kernels/scorers/gpu/pack.cl"

#if SCORER == TENSOR
#define UNROLL _Pragma("unroll")
// The panel's uint4s in one step of a block.
#define STRIP (8 * SPAN)

typedef struct {
  uint4 parts[STAGES ? STAGES * DEPTH * STRIP : 1];
  float4 terms[STAGES ? GROUP : 1];  // Tiles that are staged have no registers to spare.
  uint exchange[PTX == 2 ? 6 * GROUP : 1];
} Stage;

typedef struct {
  global const uint* rows[4];
  float2 sizes[4];  // For error_bound(). A quad's parts add up to them.
  float4 terms[4];
#if PTX
  uint4 fragments[HOLD ? 2 * STEPS : 4];  // [step][pair of rows]
  uint turn;                              // The part of the panel that is next.
#endif
} Tile;

#define base_of(first, i) ((first) + (i) / 2 * 8 + 2 * PART + (i) % 2)

#if PTX
// An operand is four adjacent registers, from two loads. Unless something has been done to them,
// NVIDIA's assembler leaves them where they landed, and moves all four before each instruction.
#define gathered(in, fragment) ((fragment) ^ (in)->base_count >> 31)

// Of `step` and the next, if there is one.
INLINE void load_fragments(const Tile* tile, uint step, uint4* fragments) {
  UNROLL for (uint pair = 0; pair < 2; ++pair) {
    global const uint *upper = tile->rows[2 * pair] + 8 * step,
                      *lower = tile->rows[2 * pair + 1] + 8 * step;
    if (STEPS % 2 == 0 || step + 1 < STEPS) {
      const uint4 a = ((global const uint4*)upper)[PART], b = ((global const uint4*)lower)[PART];
      fragments[pair] = (uint4)(a.x, b.x, a.y, b.y);
      fragments[2 + pair] = (uint4)(a.z, b.z, a.w, b.w);
    } else {
      const uint2 a = ((global const uint2*)upper)[PART], b = ((global const uint2*)lower)[PART];
      fragments[pair] = (uint4)(a.x, b.x, a.y, b.y);
    }
  }
}

#if STAGES
#define PARTS (STEPS / DEPTH)

INLINE void stage_part(local Stage* stage, const Operands* in, uint turn) {
  local uint4* to = stage->parts + turn % STAGES * DEPTH * STRIP;
  global const uint4* from = in->panel + (size_t)turn * DEPTH * STRIP;
  UNROLL for (uint at = 0; at < DEPTH * STRIP; at += GROUP) {
    if (turn < (in->base_count + BLOCK - 1) / BLOCK * PARTS &&
        (DEPTH * STRIP % GROUP == 0 || at + ME < DEPTH * STRIP))
      copy_async(to + at + ME, from + at + ME);
  }
  commit_copies();
}

#undef begin_sweep
INLINE void begin_sweep(local Stage* stage, Tile* tile, const Operands* in, uint first) {
  await_copies(0);
  SYNC;
  UNROLL for (uint r = 0; r < 4; ++r) {
    if (PART == 0) stage->terms[QUAD + r] = tile->terms[r];
  }
  SYNC;
  tile->turn = first / BLOCK * PARTS;
  UNROLL for (uint ahead = 0; ahead < STAGES - 1; ++ahead)
      stage_part(stage, in, tile->turn + ahead);
}
#endif

INLINE void multiply_step(local Stage* stage, Tile* tile, const Operands* in, uint first, uint step,
                          const uint4* fragments, sum sums[4][SPAN]) {
#if STAGES
  if (step % DEPTH == 0) {
    await_copies(STAGES - 2);
    SYNC;
    stage_part(stage, in, tile->turn++ + STAGES - 1);
  }
  local const uint4* strip =
      stage->parts + ((tile->turn - 1) % STAGES * DEPTH + step % DEPTH) * STRIP + ME % 32;
#else
  global const uint4* strip = in->panel + (size_t)first * (2 * STEPS) + ME % 32 + step * STRIP;
#endif
  UNROLL for (uint i = 0; i < SPAN; i += 4) {
    const uint4 b = strip[8 * i];
    UNROLL for (uint r = 0; r < 4; r += 2) {
      mma(stage->exchange, fragments[r / 2], b.xy, sums[r] + i, sums[r + 1] + i);
      mma(stage->exchange, fragments[r / 2], b.zw, sums[r] + i + 2, sums[r + 1] + i + 2);
    }
  }
}

INLINE void multiply(local Stage* stage, Tile* tile, const Operands* in, uint first,
                     sum sums[4][SPAN]) {
#if HOLD
  UNROLL for (uint step = 0; step < STEPS; ++step)
      multiply_step(stage, tile, in, first, step, tile->fragments + 2 * step, sums);
#else
#pragma unroll 2
  for (uint step = 0; step < STEPS; step += 2) {
    uint4 now[4];
    UNROLL for (uint i = 0; i < 4; ++i) now[i] = gathered(in, tile->fragments[i]);
    load_fragments(tile, step + 2 < STEPS ? step + 2 : 0, tile->fragments);
    multiply_step(stage, tile, in, first, step, now, sums);
    multiply_step(stage, tile, in, first, step + 1, now + 2, sums);
  }
#endif
}

#else
// The two words that a part of a quad would hold.
INLINE uint2 words_of(global const uint* row, uint step, uint part) {
  const uint at = step < STEPS / 2 * 2 ? step / 2 * 8 + 2 * part + step % 2 : 4 * step + part;
  return ((global const uint2*)row)[at];
}

INLINE void multiply(local Stage* stage, Tile* tile, const Operands* in, uint first,
                     sum sums[4][SPAN]) {
  global const uint4* strip = in->panel + (size_t)first * (2 * STEPS) + 8 * PART;
#pragma unroll 1
  for (uint step = 0; step < STEPS; ++step, strip += STRIP) {
#if BYTES
#pragma unroll 1
    for (uint part = 0; part < 4; ++part) {
      UNROLL for (uint at = 0; at < 4 * SPAN; ++at) {
        const uint r = at / SPAN, i = at % SPAN;
        const uint2 a = words_of(tile->rows[r], step, part);
        const uint4 both = strip[i / 4 * 32 + i % 2 * 4 + part];
        const uint2 b = i % 4 < 2 ? both.xy : both.zw;
        sums[r][i] = add_dot(a.y, b.y, add_dot(a.x, b.x, sums[r][i]));
      }
    }
#else
#pragma unroll 1
    for (uint at = 0; at < 4 * SPAN; ++at) {
      const uint r = at / SPAN, i = at % SPAN;
      uint a[8], b[8];
      for (uint part = 0; part < 4; ++part) {
        const uint4 both = strip[i / 4 * 32 + i % 2 * 4 + part];
        vstore2(words_of(tile->rows[r], step, part), part, a);
        vstore2(i % 4 < 2 ? both.xy : both.zw, part, b);
      }
      sums[r][i] = add_step(vload8(0, a), vload8(0, b), sums[r][i]);
    }
#endif
  }
}
#endif

INLINE void load_tile(Tile* tile, const Operands* in, local const uint* rows) {
  UNROLL for (uint r = 0; r < 4; ++r) {
    const uint at = in->copy_at + rows[QUAD + r];
    tile->rows[r] = in->copy + (size_t)at * WORDS;
    tile->terms[r] = in->copy_terms[at];
    tile->sizes[r] = PART == 0 ? tile->terms[r].xy : 0;
  }
#if PTX
  UNROLL for (uint step = 0; step < (HOLD ? STEPS : 1); step += 2)
      load_fragments(tile, step, tile->fragments + 2 * step);
  UNROLL for (uint i = 0; HOLD && i < 2 * STEPS; ++i) tile->fragments[i] =
      gathered(in, tile->fragments[i]);
#endif
}

#define own_terms(r) (STAGES ? stage->terms[QUAD + (r)] : tile->terms[r])
// The terms of base rows base_of(first, i) and the next.
#define two_terms(in, which, first, i) \
  ((global const float2*)(terms_of(in, which) + (first) + 2 * PART))[2 * (i)]

INLINE void score_block(local Stage* stage, Tile* tile, const Operands* in, uint first,
                        score scores[4][SPAN]) {
#if BYTES
  int sums[4][SPAN] = {{0}};
  multiply(stage, tile, in, first, sums);
  UNROLL for (uint i = 0; i < SPAN; i += 2) {
    float2 squares = two_terms(in, SQUARES, first, i);
    if (in->upper) squares += two_terms(in, GIVES, first, i);
    const float2 margins = two_terms(in, ERRORS, first, i), steps = two_terms(in, SCALES, first, i);
    UNROLL for (uint r = 0; r < 4; ++r) {
      const float4 own = own_terms(r);
      const float2 dots = convert_float2((int2)(sums[r][i], sums[r][i + 1]));
      const float2 rest = in->upper ? multiply_add(margins, own.x, squares + (own.z + own.y))
                                    : multiply_add(margins, -own.x, squares + own.z);
      const float2 both = multiply_add(dots * steps, own.w, rest);
      scores[r][i] = both.x, scores[r][i + 1] = both.y;
    }
  }
#else
  UNROLL for (uint i = 0; i < SPAN; i += 2) {
    const float2 squares = two_terms(in, SQUARES, first, i);
    UNROLL for (uint r = 0; r < 4; ++r) scores[r][i] = squares.x + own_terms(r).z,
                                        scores[r][i + 1] = squares.y + own_terms(r).z;
  }
  multiply(stage, tile, in, first, scores);
#endif
}
#endif
