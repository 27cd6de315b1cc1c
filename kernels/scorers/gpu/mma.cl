// The vendors' instructions, each beside a twin that any device can run.
//
//   PTX   1 for NVIDIA's mma.sync and cp.async, and 2 for their twins, which are only for tests
//   DOTS  without it, 1 for cl_khr_integer_dot_product, and 2 for NVIDIA's dp4a
#include "kernels/scorers/gpu/operands.cl"

#if SCORER == TENSOR
#if BYTES
typedef int sum;
#else
typedef float sum;
#endif

// The bounds allow for either, and some devices do fma in software.
#if PTX
#define multiply_add(a, b, c) fma(a, (float2)(b), c)
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif

#if BYTES
INLINE int add_dot(uint a, uint b, int total) {
#if DOTS == 1
  return total + dot_4x8packed_ss_int(a, b);
#elif DOTS == 2
  __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(total) : "r"(a), "r"(b));
  return total;
#else
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return total + products.x + products.y + products.z + products.w;
#endif
}

INLINE int add_step(uint8 a, uint8 b, int total) {
  total = add_dot(a.s3, b.s3, add_dot(a.s2, b.s2, add_dot(a.s1, b.s1, add_dot(a.s0, b.s0, total))));
  return add_dot(a.s7, b.s7, add_dot(a.s6, b.s6, add_dot(a.s5, b.s5, add_dot(a.s4, b.s4, total))));
}

#else
float16 widen_halves(uint8 words) {
  const uint16 bits = convert_uint16(as_ushort16(words));
  const uint16 wide = (bits & 0x8000u) << 16 | ((bits & 0x7fffu) + (112u << 10)) << 13;
  return as_float16((bits & 0x7fffu) == 0u ? (uint16)0 : wide);
}

// A step for one pair, as crude as the hardware may be: every term is cut to 24 bits of the
// largest.
float add_step(uint8 a, uint8 b, float start) {
  const float16 terms = widen_halves(a) * widen_halves(b);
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
#endif

#if PTX == 1
#if BYTES
#define MMA "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
#define SUM(x) "+r"(x)
#else
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
#define SUM(x) "+f"(x)
#endif

// One warp's step for 16 rows and 8 base rows. A quad holds two rows of `a` and one base row of
// `b`, and a work-item gets the sums of those rows with base rows 2 × PART and the next.
INLINE void mma(local uint* exchange, uint4 a, uint2 b, sum* upper, sum* lower) {
  __asm__(MMA "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : SUM(upper[0]), SUM(upper[1]), SUM(lower[0]), SUM(lower[1])
          : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

INLINE void copy_async(local uint4* to, global const uint4* from) {
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((uint)(size_t)to), "l"(from)
                   : "memory");
}
#define commit_copies() __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define await_copies(left) __asm__ volatile("cp.async.wait_group %0;" ::"n"(left) : "memory")

#elif PTX == 2
// Work-items show each other their fragments in `exchange`.
INLINE void mma(local uint* exchange, uint4 a, uint2 b, sum* upper, sum* lower) {
  vstore2(a.xz, ME, exchange);
  vstore2(a.yw, GROUP + ME, exchange);
  vstore2(b, 2 * GROUP + ME, exchange);
  SYNC;
  for (uint i = 0; i < 2; ++i) {
    const uint8 base = vload8(2 * GROUP / 4 + ME / 32 * 8 + 2 * PART + i, exchange);
    upper[i] = add_step(vload8(ME / 4, exchange), base, upper[i]);
    lower[i] = add_step(vload8((GROUP + ME) / 4, exchange), base, lower[i]);
  }
  SYNC;
}

#define copy_async(to, from) (*(to) = *(from))
#define commit_copies()
#define await_copies(left)
#endif
#endif
