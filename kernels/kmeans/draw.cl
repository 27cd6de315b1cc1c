// The rest of a step of k-means++, on a device that has all the rows: it keeps the best candidate,
// and draws the next ones by exact running sums, as apps/kmeans/sampler.cpp does.
//
//   leaves  for each `leaf` rows, the exact sum of weight × nearest
//   report  [ 1 | the best trial | 1 if the total is zero | the row of each draw ]
//
// Sums here are those words of an ExactSum that products of two reals can reach.
//
// It has no build options of its own.
#include "kernels/exact/sums.cl"

#define LOWEST_WORD (DOUBLE ? 0 : 60)
#define SUM_WORDS (DOUBLE ? GAIN_WORDS : 21)
#define SUM_LIMBS \
  ((Limbs){1, GAIN_BITS, RECIPROCAL(GAIN_BITS), GAIN_UNIT + GAIN_BITS * LOWEST_WORD})
// A search cuts what is left into this many spans.
#define SPANS (DOUBLE ? 16 : 64)

kernel void keep_values(ulong first, ulong count, global const real* values, global real* kept) {
  for (ulong row = get_global_id(0); row < count; row += get_global_size(0))
    kept[first + row] = values[row];
}

// Whether the first of two sums is the greater.
INLINE bool exceeds(local const long* a, local const long* b) {
  long carry = 0;
  bool any = false;
  for (uint word = 0; word < SUM_WORDS; ++word) {
    const long digit = a[word] - b[word] + carry;
    any |= (uint)digit != 0;
    carry = digit >> 32;
  }
  return carry > 0 || (carry == 0 && any);
}

// One group's. Ties go to the first drawn.
kernel void choose_trial(global const long* gains, uint trials, global long* report) {
  local long best[SUM_WORDS], other[SUM_WORDS];
  local int wins;
  for (uint trial = 0; trial < trials; ++trial) {
    for (uint word = ME; word < SUM_WORDS; word += GROUP)
      other[word] = gains[trial * GAIN_WORDS + LOWEST_WORD + word];
    SYNC;
    if (ME == 0) wins = trial == 0 || exceeds(other, best);
    if (ME == 0 && wins) report[0] = 1, report[1] = trial;
    SYNC;
    for (uint word = ME; wins && word < SUM_WORDS; word += GROUP) best[word] = other[word];
  }
}

// A group to a leaf. It sums every row while the leaves are `fresh`, and afterwards those that
// change.
kernel void accept_trial(global const long* report, uint rows, uint leaf, uint trials, int fresh,
                         global const uint* marks, global const real* tried,
                         global const real* weights, global real* nearest, global long* leaves) {
  local long change[SUM_WORDS];
  const Words words = {0, change, SUM_WORDS};
  const uint trial = report[1];
  for (uint at = get_group_id(0); (ulong)at * leaf < rows; at += get_num_groups(0)) {
    global long* total = leaves + (size_t)at * SUM_WORDS;
    for (uint word = ME; word < SUM_WORDS; word += GROUP) change[word] = fresh ? 0 : total[word];
    SYNC;
    for (uint row = at * leaf + ME; row < min(rows, (at + 1) * leaf); row += GROUP) {
      const bool won = marks[row] >> trial & 1;
      if (!won && !fresh) continue;
      const Binary weight = weight_of(weights, row);
      if (!fresh) move_product(words, 0, -1, SUM_LIMBS, binary(nearest[row]), weight);
      if (won) nearest[row] = tried[(size_t)row * trials + trial];
      move_product(words, -1, 0, SUM_LIMBS, binary(nearest[row]), weight);
    }
    SYNC;
    for (uint word = ME; word < SUM_WORDS; word += GROUP) total[word] = change[word];
  }
}

// The whole part of total × draw / 2^64. A running sum is whole, so that decides the same.
INLINE void take_fraction(local const long* total, ulong draw, local long* part) {
  ulong carry = 0, above = 0;
  for (uint word = 0; word < SUM_WORDS + 2; ++word) {
    carry += word < SUM_WORDS ? total[word] : 0;
    const ulong digit = (uint)carry, low = digit * draw + above;
    above = upsample((uint)mul_hi(digit, draw) + (low < above), (uint)(low >> 32));
    carry >>= 32;
    if (word >= 2) part[word - 2] = (uint)low;
  }
}

// A group to a draw. It narrows down the leaves, and then the rows of one.
kernel void draw_rows(global const ulong* draws, uint trials, uint rows, uint leaf,
                      global const real* weights, global const real* nearest,
                      global const long* leaves, global long* report) {
  local long sums[SPANS * SUM_WORDS], target[SUM_WORDS];
  local uint chosen;
  const Words words = {0, sums, SPANS * SUM_WORDS};
  for (uint trial = get_group_id(0); trial < trials; trial += get_num_groups(0)) {
    uint begin = 0, end = (rows + leaf - 1) / leaf;
    bool in_leaves = true;
    for (uint turn = 0; in_leaves || end - begin > 1; ++turn) {
      const uint span = (end - begin + SPANS - 1) / SPANS;
      for (uint at = ME; at < SPANS * SUM_WORDS; at += GROUP) {
        const uint from = begin + at / SUM_WORDS * span;
        long total = 0;
        for (uint i = from; in_leaves && i < min(end, from + span); ++i)
          total += leaves[(size_t)i * SUM_WORDS + at % SUM_WORDS];
        sums[at] = total;
      }
      if (ME == 0) chosen = SPANS;
      SYNC;
      for (uint row = begin + ME; !in_leaves && row < end; row += GROUP) {
        move_product(words, -1, (row - begin) / span * SUM_WORDS, SUM_LIMBS, binary(nearest[row]),
                     weight_of(weights, row));
      }
      SYNC;
      for (uint word = ME; word < SUM_WORDS; word += GROUP) {
        long running = 0;
        for (uint at = word; at < SPANS * SUM_WORDS; at += SUM_WORDS)
          sums[at] = running += sums[at];
      }
      SYNC;
      if (turn == 0 && ME == 0) take_fraction(sums + (SPANS - 1) * SUM_WORDS, draws[trial], target);
      SYNC;
      for (uint i = ME; i < SPANS; i += GROUP) {
        if (exceeds(sums + i * SUM_WORDS, target)) atomic_min(&chosen, i);
      }
      SYNC;
      // None exceeds the target only if the total is zero.
      const uint found = chosen % SPANS;
      if (ME == 0 && trial == 0 && chosen == SPANS) report[2] = 1;
      for (uint word = ME; found > 0 && word < SUM_WORDS; word += GROUP)
        target[word] -= sums[(found - 1) * SUM_WORDS + word];
      SYNC;
      begin += found * span;
      end = min(end, begin + span);
      if (in_leaves && end - begin == 1) {
        begin *= leaf;
        end = min(rows, begin + leaf);
        in_leaves = false;
      }
    }
    if (ME == 0) report[3 + trial] = begin;
  }
}
