// Exact sums in fixed point. Only integers, so float32 needs no doubles and no denormals.
//
//   a sum  limbs in 64-bit words, the lowest first; the spare bits of each take carries
//
//   WEIGHTED     1 if rows have weights
//   GROUP        work-items in a group
//   LOCAL_WORDS  above 0, a group gathers that many words in local memory before adding them to the
//                device's, so that few clusters do not mean contended atomics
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

#if LOCAL_WORDS

typedef local long* Words;

void add_word(Words word, long value) {
#if GROUP == 1
  *word += value;
#else
  // Few GPUs have 64-bit local atomics in hardware.
  ADD_BY_HALVES(local, word, value);
#endif
}

#define OPEN_WORDS(words, totals)                                               \
  local long words[LOCAL_WORDS];                                                \
  for (uint at = get_local_id(0); at < LOCAL_WORDS; at += GROUP) words[at] = 0; \
  GROUP_BARRIER

#define CLOSE_WORDS(words, totals)                                 \
  GROUP_BARRIER;                                                   \
  for (uint at = get_local_id(0); at < LOCAL_WORDS; at += GROUP) { \
    if (words[at] != 0) add_global(totals + at, words[at]);        \
  }

#if GROUP == 1
#define GROUP_BARRIER
#else
#define GROUP_BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#endif

#else

typedef global long* Words;
#define add_word add_global
#define OPEN_WORDS(words, totals) Words words = totals
#define CLOSE_WORDS(words, totals)

#endif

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

// Limbs of `bits` bits, `step` words apart, whose lowest counts units of 2^unit.
typedef struct {
  uint step;
  uint bits;
  int unit;
} Limbs;

// Subtracts from the limbs at word `from`, and adds to those at `to`. Either may be negative for
// none.
void move_integer(Words words, long from, long to, Limbs limbs, ulong size, int exponent,
                  bool negative) {
  if (size == 0) return;
  const uint position = exponent - limbs.unit;
  uint at = position / limbs.bits * limbs.step;
  for (uint shift = position % limbs.bits; size != 0; shift = 0, at += limbs.step) {
    const long digit = size << shift & ((1UL << limbs.bits) - 1);
    size >>= limbs.bits - shift;
    if (digit == 0) continue;
    if (from >= 0) add_word(words + from + at, negative ? digit : -digit);
    if (to >= 0) add_word(words + to + at, negative ? -digit : digit);
  }
}

void move_product(Words words, long from, long to, Limbs limbs, Binary a, Binary b) {
  const bool negative = a.negative != b.negative;
  move_integer(words, from, to, limbs, a.size * b.size, a.exponent + b.exponent, negative);
#if DOUBLE
  move_integer(words, from, to, limbs, mul_hi(a.size, b.size), a.exponent + b.exponent + 64,
               negative);
#endif
}
