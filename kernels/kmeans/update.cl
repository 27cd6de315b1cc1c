// What follows a device's last launch of a pass. With all the rows, it moves the centroids itself.
// Otherwise it hands over the sums that changed.
//
//   report   [ clusters that it leaves to the host | clusters that moved | their movement ]
//   parcel   [ how many clusters changed | for some of them: its number, and its words ]
//
//   COSINE  1 if it can scale centroids to unit length, which takes float64 and denormals
#include "kernels/exact/rounding.cl"
#include "kernels/kmeans/arguments.cl"

// The movement is an exact sum of squares of float64, in words of 32 bits, as in device_update.cpp.
#define MOVEMENT_UNIT (DOUBLE ? -1088 : -384)
#define MOVEMENT_WORDS (DOUBLE ? 68 : 22)
#define BOTH_FENCES barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

kernel void clear_words(global uint* words, uint size, uint count) {
  for (size_t at = get_global_id(0); at < (size_t)size * count; at += get_global_size(0))
    words[at] = 0;
}

// Leaves the sums that it takes at zero. The count must start at zero, and may pass `room`.
kernel void pack_changes(global long* sums, uint k, uint stride, global long* parcel, uint room) {
  local uint place, changed;
  for (uint c = get_group_id(0); c < k; c += get_num_groups(0)) {
    global long* words = sums + (size_t)c * stride;
    if (ME == 0) changed = 0;
    SYNC;
    long any = 0;
    for (uint at = ME; at < stride; at += GROUP) any |= words[at];
    if (any != 0) atomic_or(&changed, 1);
    SYNC;
    if (ME == 0) place = changed ? atomic_inc((global uint*)parcel) : room;
    SYNC;
    global long* record = parcel + 1 + (size_t)place * (stride + 1);
    if (place < room && ME == 0) record[0] = c;
    for (uint at = ME; place < room && at < stride; at += GROUP)
      record[1 + at] = words[at], words[at] = 0;
  }
}

#if COSINE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define neighbour(value, way) as_double(as_long(value) + (way))

// As normalise() in apps/common/points.cpp. Some drivers' roots and quotients are not correctly
// rounded, so each is checked by its exact remainder. False if one is in doubt.
INLINE bool scale_to_unit(global real* centroid, local double* shared) {
  if (ME == 0) {
    real largest = 0;
    for (uint j = 0; DOUBLE && j < DIMS; ++j) largest = fmax(largest, fabs(centroid[j]));
    const int shift = largest > 0 ? -max(ilogb(largest), -1022) : 0;
    double square = 0;
#pragma unroll 8
    for (uint j = 0; j < DIMS; ++j) {
      const double value = DOUBLE ? ldexp((double)centroid[j], shift) : centroid[j];
      square += value * value;
    }
    shared[0] = square, shared[1] = shift;
  }
  BOTH_FENCES;
  const double square = shared[0], root = sqrt(square);
  bool sure = square == 0 || (fma(root, neighbour(root, -1), -square) < 0 &&
                              fma(root, neighbour(root, 1), -square) >= 0);
  for (uint j = ME; square > 0 && j < DIMS; j += GROUP) {
    const double value = DOUBLE ? ldexp((double)centroid[j], (int)shared[1]) : centroid[j];
    const double unit = value / root, gap = fabs(unit - neighbour(unit, -1));
    sure &= value == 0 || (fabs(unit) > 0x1p-800 && 2 * fabs(fma(unit, root, -value)) < gap * root);
    centroid[j] = unit;
  }
  return sure;
}
#endif

// A group to a cluster. `steps` bound how far each moved, as in hamerly.cpp.
kernel void move_centroids(global const long* sums, uint k, uint bits, uint weight_at, uint rows_at,
                           global const int* units, int cosine, global const real* centroids,
                           global real* moved, global real* steps, global long* report) {
  local long gathered[2 + MOVEMENT_WORDS];
  local real squares[GROUP];
#if COSINE
  local double shared[2];
#endif
  const Words words = {report, gathered, 2 + MOVEMENT_WORDS};
  const Limbs movement = {1, 32, RECIPROCAL(32), MOVEMENT_UNIT};
  for (uint at = ME; at < words.count; at += GROUP) gathered[at] = 0;
  SYNC;
  for (uint c = get_group_id(0); c < k; c += get_num_groups(0)) {
    global const long* cluster = sums + (size_t)c * (rows_at + 1);
    global const real* before = centroids + (size_t)c * DIMS;
    global real* after = moved + (size_t)c * DIMS;
    // Without weights, the number of rows lies where the weight would.
    const Wide weight = join_limbs(cluster + weight_at, 1, max(1u, rows_at - weight_at), bits);
    bool sure = !is_zero(weight);
    for (uint j = ME; j < DIMS; j += GROUP) {
      const Wide sum = join_limbs(cluster + j, DIMS, weight_at / DIMS, bits);
      after[j] = sure ? quotient(sum, units[j] - units[DIMS], weight) : before[j];
    }
#if COSINE
    if (cosine) {
      BOTH_FENCES;
      sure &= scale_to_unit(after, shared);
    }
#endif
    real square = 0;
    bool any = false;
    for (uint j = ME; j < DIMS; j += GROUP) {
      Binary exact;
      any |= squared_step(after[j], before[j], &exact);
      move_integer(words, -1, 2, movement, exact.size, exact.exponent, false);
      square += (after[j] - before[j]) * (after[j] - before[j]);
    }
    if (!sure) add_word(words, 0, 1);
    if (any) add_word(words, 1, 1);
    squares[ME] = square;
    SYNC;
    if (ME == 0) {
      for (uint i = 1; i < min(GROUP, DIMS); ++i) square += squares[i];
      // As on the host, with room for a root that errs by 3 of float32's epsilons.
      steps[c] =
          sqrt(square + 2 * DIMS * REAL_MIN) * (1 + (DIMS + 8) * REAL_EPSILON + 4 * FLT_EPSILON);
    }
    SYNC;
  }
  for (uint at = ME; at < words.count; at += GROUP) {
    if (gathered[at] != 0) add_global(report + at, gathered[at]);
  }
}

// One group's: CumulativeDrift::accumulate().
kernel void add_drift(global const real* steps, uint k, global real* drift) {
  local real longest[GROUP][2];
  real first = 0, second = 0;
  for (uint c = ME; c < k; c += GROUP)
    second = fmax(second, fmin(first, steps[c])), first = fmax(first, steps[c]);
  longest[ME][0] = first, longest[ME][1] = second;
  SYNC;
  first = second = 0;
  for (uint i = 0; i < min((uint)GROUP, k); ++i) {
    second = fmax(fmax(second, longest[i][1]), fmin(first, longest[i][0]));
    first = fmax(first, longest[i][0]);
  }
  for (uint c = ME; c < k; c += GROUP)
    drift[c] = real_of(bits_of(drift[c] + (steps[c] + (steps[c] == first ? second : first))) + 1);
}
