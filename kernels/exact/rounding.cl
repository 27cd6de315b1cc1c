// Correctly rounded arithmetic on integers alone, so that it needs no doubles and no denormals.
//
// It has no build options of its own.
#include "kernels/exact/sums.cl"

// 256 bits, the lowest first.
typedef ulong4 Wide;

INLINE Wide add_wide(Wide a, Wide b, ulong carry) {
  ulong words[4] = {a.x, a.y, a.z, a.w};
  const ulong added[4] = {b.x, b.y, b.z, b.w};
#pragma unroll
  for (uint i = 0; i < 4; ++i) {
    const ulong both = words[i] + added[i];
    words[i] = both + carry;
    carry = both < added[i] || words[i] < carry;
  }
  return (Wide)(words[0], words[1], words[2], words[3]);
}
#define subtract_wide(a, b) add_wide(a, ~(b), 1)
#define is_negative(a) ((long)(a).w < 0)
#define is_zero(a) (((a).x | (a).y | (a).z | (a).w) == 0)

// By fewer than 64 bits.
INLINE Wide shift_wide(Wide a, uint bits) {
  return a << bits | mul_hi((Wide)(0, a.xyz), (Wide)(1UL << bits));
}

// Of `count` limbs, `step` words apart, which must add up to less than 2^253 either way.
INLINE Wide join_limbs(global const long* words, uint step, uint count, uint bits) {
  Wide value = 0;
  for (uint limb = count; limb-- > 0;) {
    const long word = words[limb * step];
    value = add_wide(shift_wide(value, bits), (Wide)(word, (ulong3)(word >> 63)), 0);
  }
  return value;
}

// Moves the highest bit of a positive value to 2^253, and lowers its exponent to match.
INLINE Wide normalise_wide(Wide a, int* exponent) {
#pragma unroll
  for (uint i = 0; i < 3; ++i) {
    if (a.w != 0 || a.z >> 62 != 0) continue;
    a = (Wide)(0, a.xyz);
    *exponent -= 64;
  }
  const uint bits = a.w != 0 ? clz(a.w) - 2 : 62 + clz(a.z);
  *exponent -= bits;
  return shift_wide(a, bits);
}

// sum × 2^exponent over a positive divisor, rounded once, ties to even. It must not overflow.
INLINE real quotient(Wide sum, int exponent, Wide divisor) {
  if (is_zero(sum)) return 0;
  const ulong sign = is_negative(sum);
  int lowered = 0;
  Wide rest = normalise_wide(sign ? subtract_wide((Wide)0, sum) : sum, &exponent);
  divisor = normalise_wide(divisor, &lowered);
  exponent -= lowered;
  if (is_negative(subtract_wide(rest, divisor))) rest = add_wide(rest, rest, 0), --exponent;

  // The quotient is now from 2^exponent to twice that. A denormal has fewer digits. One more is
  // found, to round by.
  const int digits = min(FRACTION_BITS, exponent - LEAST_EXPONENT) + 1;
  ulong found = 0;
  for (int digit = 0; digit <= digits; ++digit) {
    const Wide less = subtract_wide(rest, divisor);
    found = 2 * found + !is_negative(less);
    rest = is_negative(less) ? rest : less;
    rest = add_wide(rest, rest, 0);
  }
  found = (found >> 1) + (found & (!is_zero(rest) | found >> 1) & 1);
  const ulong biased = max(0, exponent - LEAST_EXPONENT - FRACTION_BITS);
  return real_of(sign << (8 * sizeof(real) - 1) | ((biased << FRACTION_BITS) + found));
}

#if DOUBLE
// The square of a difference, each rounded to float64. False if the two are equal.
INLINE bool squared_step(real a, real b, Binary* square) {
  *square = binary((a - b) * (a - b));
  return a != b;
}
#else
// To float64's 53 bits. The lowest bit of `size` must also be set if any was lost below it.
INLINE Binary to_53_bits(ulong size, int exponent) {
  const int excess = max(0, 11 - (int)clz(size));
  const ulong bias = excess > 0 ? (1UL << (excess - 1)) - 1 + (size >> excess & 1) : 0;
  return (Binary){(size + bias) >> excess, exponent + excess, false};
}

INLINE bool squared_step(real a, real b, Binary* square) {
  const bool swapped = (as_uint(a) & 0x7fffffff) < (as_uint(b) & 0x7fffffff);
  const Binary large = binary(swapped ? b : a), small = binary(swapped ? a : b);
  // The larger goes up by 38 bits, so that the other is cut only where it is far below the 53.
  const int gap = large.exponent - small.exponent, lift = min(gap, 38), cut = min(gap - lift, 32);
  const ulong other = small.size >> cut | (ulong)(small.size >> cut << cut != small.size);
  const Binary step = to_53_bits(large.negative == small.negative ? (large.size << lift) - other
                                                                  : (large.size << lift) + other,
                                 large.exponent - lift);

  const ulong low = step.size * step.size, high = mul_hi(step.size, step.size);
  const int down = high != 0 || low >> 63 != 0 ? 65 - clz(high) : 0;
  const ulong top =
      down > 0 ? high << (64 - down) | low >> down | (ulong)(low << (64 - down) != 0) : low;
  *square = to_53_bits(top, 2 * step.exponent + down);
  return step.size != 0;
}
#endif
