// One warp's c += a × b, for a 16 × 16 and a 16 × 8 matrix of float16, in the fragments of NVIDIA's
// mma.m16n8k16:
//
//   a  a quad holds rows g and g + 8, where g is its place in the warp
//   b  the same quad holds column g
//   c  a work-item holds columns 2 × PART and the next, of those two rows
//
//   PTX  1 for the instruction, and 0 for a twin that any device can run
#include "kernels/scorers/gpu/operands.cl"

#if SCORER == TENSOR
#if PTX
typedef struct {
  uint unused;
} Stage;

INLINE float4 mma(local Stage* stage, uint4 a, uint2 b, float4 c) {
  float c0 = c.x, c1 = c.y, c2 = c.z, c3 = c.w;
  __asm__ volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return (float4)(c0, c1, c2, c3);
}
#else
// The fragments of each work-item.
typedef struct {
  uint a[2][2 * GROUP];
  uint b[2 * GROUP];
} Stage;

float16 widen_halves(local const uint* words) {
  const uint16 bits = convert_uint16(as_ushort16(vload8(0, words)));
  const uint16 wide = (bits & 0x8000u) << 16 | ((bits & 0x7fffu) + (112u << 10)) << 13;
  return as_float16((bits & 0x7fffu) == 0u ? (uint16)0 : wide);
}

// As crude as the hardware may be: every term is cut to 24 bits of the largest.
float truncated_sum(float16 terms, float start) {
  const float8 eight = max(fabs(terms.lo), fabs(terms.hi));
  const float4 four = max(eight.lo, eight.hi);
  const float largest = max(max(max(four.x, four.y), max(four.z, four.w)), fabs(start));
  const uint exponent = max(as_uint(largest) >> 23, 64u);
  const float per_unit = as_float((277 - exponent) << 23);
  const int16 units = convert_int16(terms * per_unit);
  const int4 sums = units.s0123 + units.s4567 + units.s89ab + units.scdef;
  return convert_float_rtz(sums.x + sums.y + sums.z + sums.w + (int)(start * per_unit)) *
         as_float((exponent - 23) << 23);
}

INLINE float4 mma(local Stage* stage, uint4 a, uint2 b, float4 c) {
  vstore2(a.xz, ME, stage->a[0]);
  vstore2(a.yw, ME, stage->a[1]);
  vstore2(b, ME, stage->b);
  SYNC;
  // A quad holds two rows of a, and one column of b.
  local const uint* columns = stage->b + 2 * (ME / 32 * 32 + 8 * PART);
  const float16 upper = widen_halves(stage->a[0] + 2 * QUAD), left = widen_halves(columns);
  const float16 lower = widen_halves(stage->a[1] + 2 * QUAD), right = widen_halves(columns + 8);
  c = (float4)(truncated_sum(upper * left, c.x), truncated_sum(upper * right, c.y),
               truncated_sum(lower * left, c.z), truncated_sum(lower * right, c.w));
  SYNC;
  return c;
}
#endif
#endif
