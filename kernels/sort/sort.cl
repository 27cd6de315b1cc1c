// A stable radix sort, least digit first. Each digit takes three kernels, so no group ever waits
// for another.
//
//   a group  GROUP × RUN adjacent records, a run to each work-item
//   totals   [digit][group], which scan_totals turns into where each starts
//
//   WIDTH  bytes in a record
//   GROUP  work-items in a group
//   RUN    adjacent records for each work-item
//   DIGIT  bits in a digit
//   SMALL  the most records for the bitonic network
#if WIDTH == 16
typedef ulong2 record;
#define top_of(r) ((r).y)
#define less(a, b) ((a).y < (b).y || ((a).y == (b).y && (a).x < (b).x))
#else
#if WIDTH == 8
typedef ulong record;
#else
typedef uint record;
#endif
#define top_of(r) (r)
#define less(a, b) ((a) < (b))
#endif

#define RADIX (1 << DIGIT)
#define digit_of(r, shift) ((uint)(top_of(r) >> (shift)) & (RADIX - 1))
#define ME ((uint)get_local_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define FOR_MY_RECORDS(at, count) \
  for (uint at = get_global_id(0) * RUN, end = min(count, at + RUN); at < end; ++at)

// The padding puts a digit's counts in a bank of their own.
typedef uint Counts[RADIX][GROUP + 1];

void count_mine(local Counts counts, global const record* records, uint count, uint shift) {
  for (uint digit = 0; digit < RADIX; ++digit) counts[digit][ME] = 0;
  FOR_MY_RECORDS(at, count)++ counts[digit_of(records[at], shift)][ME];
}

kernel void count_digits(global const record* records, uint count, uint shift,
                         global uint* totals) {
  local Counts counts;
  count_mine(counts, records, count, shift);
  SYNC;
  for (uint digit = ME; digit < RADIX; digit += GROUP) {
    uint total = 0;
    for (uint other = 0; other < GROUP; ++other) total += counts[digit][other];
    totals[digit * get_num_groups(0) + get_group_id(0)] = total;
  }
}

// One group turns the totals into where each starts.
kernel void scan_totals(global uint* totals, uint count) {
  local uint sums[GROUP];
  const uint length = (count + GROUP - 1) / GROUP, end = min(count, (ME + 1) * length);
  uint sum = 0;
  for (uint at = ME * length; at < end; ++at) sum += totals[at];
  sums[ME] = sum;
  SYNC;
  uint start = 0;
  for (uint other = 0; other < ME; ++other) start += sums[other];
  for (uint at = ME * length; at < end; ++at) {
    const uint total = totals[at];
    totals[at] = start;
    start += total;
  }
}

kernel void scatter(global const record* records, uint count, uint shift, global const uint* starts,
                    global record* out) {
  local Counts places;
  count_mine(places, records, count, shift);
  SYNC;
  for (uint digit = ME; digit < RADIX; digit += GROUP) {
    uint start = starts[digit * get_num_groups(0) + get_group_id(0)];
    for (uint other = 0; other < GROUP; ++other) {
      const uint total = places[digit][other];
      places[digit][other] = start;
      start += total;
    }
  }
  SYNC;
  FOR_MY_RECORDS(at, count) {
    const record mine = records[at];
    out[places[digit_of(mine, shift)][ME]++] = mine;
  }
}

kernel void copy_records(global const record* records, uint count, global record* out) {
  for (uint i = 0, at = get_group_id(0) * GROUP * RUN + ME; i < RUN && at < count; ++i, at += GROUP)
    out[at] = records[at];
}

// One group. Every comparator puts the less first, so records past the end never move.
kernel void bitonic(global record* records, uint count) {
  local record held[SMALL];
  for (uint at = ME; at < count; at += GROUP) held[at] = records[at];
  SYNC;
  for (uint run = 1, gap = 1; run<count; gap = gap> 1 ? gap / 2 : (run *= 2)) {
    for (uint pair = ME; pair < SMALL / 2; pair += GROUP) {
      const uint low = 2 * pair - (pair & (gap - 1)), high = low ^ (gap == run ? 2 * gap - 1 : gap);
      if (high >= count) continue;
      const record a = held[low], b = held[high];
      if (less(b, a)) held[low] = b, held[high] = a;
    }
    SYNC;
  }
  for (uint at = ME; at < count; at += GROUP) records[at] = held[at];
}
