// Exact sums in fixed point. Only integers, so float32 needs no doubles and no denormals.
//
//   a sum  limbs in 64-bit words, the lowest first; the spare bits of each take carries
//
//   WEIGHTED     1 if rows have weights
//   GROUP        work-items in a group
//   LOCAL_WORDS  room in local memory. Where the words fit, a group gathers them there before
//                adding them to the device's, so that few clusters do not mean contended atomics
//   ATOMICS64    1 if the device has 64-bit atomics
#include "kernels/common/real.cl"

#if ATOMICS64
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

// Adds to the halves of a little-endian word apart. Whoever wraps the low half carries.
#define ADD_BY_HALVES(space, word, value)                                       \
  do {                                                                          \
    volatile space uint* halves = (volatile space uint*)(word);                 \
    const uint low = (uint)(value);                                             \
    const uint carry = low != 0 && atomic_add(halves, low) + low < low ? 1 : 0; \
    const uint high = (uint)((ulong)(value) >> 32) + carry;                     \
    if (high != 0) atomic_add(halves + 1, high);                                \
  } while (0)

void add_global(global long* word, long value) {
#if ATOMICS64
  atom_add(word, value);
#else
  ADD_BY_HALVES(global, word, value);
#endif
}

typedef struct {
  global long* totals;
  local long* gathered;
  uint count;  // Of those gathered: all the words, or none.
} Words;

INLINE void add_word(Words words, long at, long value) {
  if (words.count == 0) {
    add_global(words.totals + at, value);
  } else if (GROUP == 1) {
    words.gathered[at] += value;
  } else {
    // Few GPUs have 64-bit local atomics in hardware.
    ADD_BY_HALVES(local, words.gathered + at, value);
  }
}

#if GROUP == 1 || !LOCAL_WORDS
#define GROUP_BARRIER
#else
#define GROUP_BARRIER SYNC
#endif

#define OPEN_WORDS(words, totals, size)                                       \
  local long gathered[LOCAL_WORDS ? LOCAL_WORDS : 1];                         \
  const Words words = {totals, gathered, (size) <= LOCAL_WORDS ? (size) : 0}; \
  for (uint at = ME; at < words.count; at += GROUP) gathered[at] = 0;         \
  GROUP_BARRIER

#define CLOSE_WORDS(words)                                              \
  GROUP_BARRIER;                                                        \
  for (uint at = ME; at < words.count; at += GROUP) {                   \
    if (gathered[at] != 0) add_global(words.totals + at, gathered[at]); \
  }

// size × 2^exponent, with a sign.
typedef struct {
  ulong size;
  int exponent;
  bool negative;
} Binary;

Binary binary(real value) {
  const ulong bits = bits_of(value);
  const uint sign_at = 8 * sizeof(real) - 1;
  const int biased = (bits & ~(1UL << sign_at)) >> FRACTION_BITS;
  const ulong fraction = bits & ((1UL << FRACTION_BITS) - 1);
  const Binary parts = {biased > 0 ? fraction | 1UL << FRACTION_BITS : fraction,
                        LEAST_EXPONENT + max(biased - 1, 0), bits >> sign_at != 0};
  return parts;
}

Binary weight_of(global const real* weights, ulong row) {
#if WEIGHTED
  return binary(weights[row]);
#else
  const Binary one = {1, 0, false};
  return one;
#endif
}

// Dividing is slow, so a position is multiplied by this and shifted. That is exact while
// position × bits is under 2^20: a product of doubles spans under 2^13 bits, and a limb under 2^6.
#define RECIPROCAL(bits) ((1u << 20) / (bits) + 1)

// Limbs of `bits` bits, `step` words apart, whose lowest counts units of 2^unit.
typedef struct {
  uint step;
  uint bits;
  uint reciprocal;
  int unit;
} Limbs;

// Subtracts from the limbs at word `from`, and adds to those at `to`. Either may be negative for
// none.
INLINE void move_integer(Words words, long from, long to, Limbs limbs, ulong size, int exponent,
                         bool negative) {
  if (size == 0) return;
  const uint position = exponent - limbs.unit;
  const uint limb = position * limbs.reciprocal >> 20;
  uint at = limb * limbs.step;
  for (uint shift = position - limb * limbs.bits; size != 0; shift = 0, at += limbs.step) {
    const long digit = size << shift & ((1UL << limbs.bits) - 1);
    size >>= limbs.bits - shift;
    if (digit == 0) continue;
    if (from >= 0) add_word(words, from + at, negative ? digit : -digit);
    if (to >= 0) add_word(words, to + at, negative ? -digit : digit);
  }
}

INLINE void move_product(Words words, long from, long to, Limbs limbs, Binary a, Binary b) {
  const bool negative = a.negative != b.negative;
  move_integer(words, from, to, limbs, a.size * b.size, a.exponent + b.exponent, negative);
#if DOUBLE
  move_integer(words, from, to, limbs, mul_hi(a.size, b.size), a.exponent + b.exponent + 64,
               negative);
#endif
}
