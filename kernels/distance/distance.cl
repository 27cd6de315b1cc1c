// The definition of distance, for one pair of rows. A table's rows lie one after another.
//
//   DIMS       columns
//   DENORMALS  0 if the device may flush float32 denormals to zero
#include "kernels/common/real.cl"

// How far the square root of the definition may be from the true distance, relative to it. A term
// meets at most DIMS + 2 roundings of half an epsilon: one in each fma, and its difference's twice.
// The root halves that.
#define ROOT_ERROR ((DIMS + 2) * (REAL_EPSILON / 4))

INLINE real add_squares(real4 e, real sum) {
  return fma(e.w, e.w, fma(e.z, e.z, fma(e.y, e.y, fma(e.x, e.x, sum))));
}

real plain_distance(global const real* row, global const real* other) {
  real sum = 0;
  // On a GPU each work-item reads rows of its own, so the time goes by the number of loads.
  if (GROUP > 1 && DIMS % 4 == 0 && ((size_t)row | (size_t)other) % sizeof(real4) == 0) {
#pragma unroll 8
    for (uint j = 0; j < DIMS / 4; ++j)
      sum = add_squares(((global const real4*)row)[j] - ((global const real4*)other)[j], sum);
    return sum;
  }
  for (uint j = 0; j < DIMS; ++j) {
    const real e = row[j] - other[j];
    sum = fma(e, e, sum);
  }
  return sum;
}

#if DENORMALS

#define may_underflow(row) false
#define careful_distance plain_distance

#else

// Flushing changes a distance only while its sum is below 2^-126, which takes a difference that is
// below 2^-63 and not zero. Two floats are that close only if both are below 2^-39. So the hardware
// is exact unless one of the two rows has such a value. These are the bits of 2^-39.
#define MAY_UNDERFLOW_BELOW 0x2c000000u
#define size_of(value) (as_uint(value) & 0x7fffffffu)

bool may_underflow(global const float* row) {
  bool found = false;
  for (uint j = 0; j < DIMS; ++j) found |= size_of(row[j]) - 1 < MAY_UNDERFLOW_BELOW - 1;
  return found;
}

// A value below 2^-39, times 2^64. A denormal counts units of 2^-149, which become 2^-85.
float magnified(float value) {
  if (size_of(value) >= 0x00800000u) return value * 0x1p64f;
  return copysign((float)size_of(value) * 0x1p-85f, value);
}

// The definition without denormal arithmetic. While the sum is denormal it is kept times 2^128,
// where the least normal is 4, and adding that makes the hardware round to the denormals' spacing,
// 2^-21. A difference from 2^-20 up ends that: its square dwarfs the sum, and smaller ones are far
// from overflowing when magnified.
float careful_distance(global const float* row, global const float* other) {
  float scaled = 0;
  uint j = 0;
  for (; j < DIMS && scaled < 4; ++j) {
    float e = row[j] - other[j];
    if (fabs(e) >= 0x1p-20f) break;
    e = max(size_of(row[j]), size_of(other[j])) < MAY_UNDERFLOW_BELOW
            ? magnified(row[j]) - magnified(other[j])
            : e * 0x1p64f;
    const float lifted = fma(e, e, scaled + 4);
    scaled = lifted <= 8 ? lifted - 4 : fma(e, e, scaled);
  }
  if (j == DIMS && scaled < 4) return as_float((uint)(scaled * 0x1p21f));

  // Beside a large square a denormal sum can only break a tie, as any tiny value would.
  float sum = scaled >= 4 ? as_float(as_uint(scaled) - (128u << 23)) : scaled > 0 ? FLT_MIN : 0;
  for (; j < DIMS; ++j) {
    const float e = row[j] - other[j];
    sum = fma(e, e, sum);
  }
  return sum;
}

#endif
