// Nearest neighbours on a device. The queries are the scorer's rows. Groups take slices of the base
// rows apart, so that a few queries fill the device too.
//
// A search goes in rounds. `shortlist` lists the base rows that might beat a query's kth, and
// `settle_lists` measures them by the definition and merges them into its list. A round's rows come
// from all over the base, so that few beat the kth even if the base is sorted by cluster.
//
// A radius search has the same rounds, but ends each with `settle_matches`.
//
//   lists       [query][k], nearest first; or the records of distance/matches.hpp
//   candidates  [query of the batch][room], with their number in `counts`
//   counts      for `count_within`, [query][level]
//
// It has no build options of its own.
#include "kernels/scorers/gpu/scorer.cl"

#define LEVELS 4

typedef struct {
  real distance;
  uint row;
} Neighbour;

typedef struct {
  bool counting;
  global const real* levels;
  global const Neighbour* lists;
  uint k;
  global uint* counts;  // Of each query's candidates, or of its rows within each level.
  global uint* candidates;
  uint room;
  uint batch;  // The query that `counts` and `candidates` start at.
} Selection;

#define levels_of(selection) ((selection)->counting ? LEVELS : 1)

// The squared distance that a base row must not exceed.
INLINE real edge_of(const Selection* selection, uint query, uint level) {
  const real edge = selection->counting
                        ? selection->levels[level]
                        : selection->lists[(size_t)(query + 1) * selection->k - 1].distance;
  if (DENORMALS) return edge;
  // Flushing loses up to 2 × REAL_MIN at each column, and this is twice that. From there on the two
  // sums round apart, each by up to 2 × ROOT_ERROR. Lists must be sure to hold a row, and counts
  // not to.
  const real error = 4 * DIMS * REAL_MIN + 4 * ROOT_ERROR * edge;
  return selection->counting ? edge - error : edge + error;
}

INLINE void propose(const Selection* selection, uint query, uint c) {
  const uint at = atomic_inc(selection->counts + query - selection->batch);
  if (at < selection->room)
    selection->candidates[(size_t)(query - selection->batch) * selection->room + at] = c;
}

// Calls the body with `query`, the first of a tile, and `from` and `to`, a slice of the base rows.
#define FOR_EACH_PART(in, tile_rows, block, worker, workers)                                 \
  for (uint tiles = ((in)->end - (in)->begin + (tile_rows)-1) / (tile_rows),                 \
            slices = (2 * (workers) + tiles - 1) / max(1u, tiles),                           \
            length = ((in)->base_count / (slices * (block)) + 1) * (block), part = (worker), \
            query, from, to;                                                                 \
       tiles > 0 &&                                                                          \
       (query = (in)->begin + part % tiles * (tile_rows), from = part / tiles * length,      \
       to = min((in)->base_count, from + length), from < (in)->base_count);                  \
       part += (workers))

#if SCORER
typedef struct {
  Stage stage;
  uint rows[GROUP];
  float2 sizes[4][GROUP];
  uint base_error;
} Pairs;

INLINE void score_pairs(local Pairs* shared, const Operands* in, const Selection* selection) {
#if FILTERED
  if (ME == 0) shared->base_error = 0;
  SYNC;
  const float rho = base_error(in, &shared->base_error);
#endif
  FOR_EACH_PART(in, GROUP, BLOCK, (uint)get_group_id(0), (uint)get_num_groups(0)) {
    shared->rows[ME] = min(query + ME, in->end - 1);
    SYNC;
    Tile tile;
    load_tile(&tile, in, shared->rows);
#if FILTERED
#pragma unroll
    for (uint r = 0; r < 4; ++r) shared->sizes[PART][QUAD + r] = tile.sizes[r];
    SYNC;
#endif
    score limits[4][LEVELS];
    uint counts[4][LEVELS];
#pragma unroll
    for (uint i = 0; i < 4 * levels_of(selection); ++i) {
      const uint r = i % 4, slot = QUAD + r;
      const real edge = edge_of(selection, shared->rows[slot], i / 4);
#if FILTERED
      const ErrorBound bound = error_bound(in, size_of_row(shared->sizes, slot), rho);
      const float distance = sqrt(edge) * scale_of(in->frame);
      const float limit =
          selection->counting ? sure_score(bound, distance) : score_limit(bound, distance);
#else
      const real limit = edge;
#endif
      limits[r][i / 4] = query + slot < in->end ? limit : -INFINITY;
      counts[r][i / 4] = 0;
    }

    begin_sweep(&shared->stage, &tile, in, from);
    for (uint first = from; first < to; first += BLOCK) {
      score scores[4][SPAN];
      score_block(&shared->stage, &tile, in, first, scores);
#pragma unroll
      for (uint i = 0; i < 4 * levels_of(selection); ++i) {
        score least = scores[i % 4][0];
#pragma unroll
        for (uint s = 1; s < SPAN; ++s) least = fmin(least, scores[i % 4][s]);
        if (!(least <= limits[i % 4][i / 4])) continue;
        uint found = 0;
#pragma unroll
        for (uint s = 0; s < SPAN; ++s)
          found |= (uint)(scores[i % 4][s] <= limits[i % 4][i / 4]) << s;
        for (uint s = 0; first + BLOCK > to && s < SPAN; ++s)
          found &= ~((uint)(base_of(first, s) >= to) << s);
        counts[i % 4][i / 4] += popcount(found);
        for (; !selection->counting && found != 0; found &= found - 1) {
          propose(selection, query + QUAD + i, base_of(first, 31 - clz(found & -found)));
        }
      }
    }
#pragma unroll
    for (uint i = 0; i < 4 * LEVELS; ++i) {
      if (!selection->counting || counts[i % 4][i / 4] == 0) continue;
      atomic_add(selection->counts + (size_t)(query + QUAD + i % 4) * LEVELS + i / 4,
                 counts[i % 4][i / 4]);
    }
    SYNC;
  }
}
#else
typedef uint Pairs;

#if LANES == 1
#define any_lane(test) (test)
#else
#define any_lane any
#endif

INLINE void score_pairs(local Pairs* shared, const Operands* in, const Selection* selection) {
  FOR_EACH_PART(in, LANES, TILE, (uint)get_global_id(0), (uint)get_global_size(0)) {
    Rows rows;
    load_rows(&rows, in->rows + (size_t)query * DIMS, min((uint)LANES, in->end - query));
    real edges[LEVELS][LANES];
    reals counts[LEVELS];  // A round is short enough for these to be exact.
    for (uint level = 0; level < levels_of(selection); ++level) {
      counts[level] = 0;
      for (uint lane = 0; lane < LANES; ++lane)
        edges[level][lane] = lane < rows.live ? edge_of(selection, query + lane, level) : -1;
    }
    for (uint first = from; first < to; first += TILE) {
      reals sums[TILE];
      measure_tile(&rows, in->base, first, to, TILE, sums);
#pragma unroll
      for (uint c = 0; c < TILE; ++c) {
        if (first + c >= to) continue;
        for (uint level = 0; selection->counting && level < LEVELS; ++level) {
          counts[level] += sums[c] <= load_lanes(edges[level]) ? (reals)1 : (reals)0;
        }
        if (selection->counting || !any_lane(sums[c] <= load_lanes(edges[0]))) continue;
        real distances[LANES];
        store_lanes(sums[c], distances);
        for (uint lane = 0; lane < LANES; ++lane) {
          if (distances[lane] <= edges[0][lane]) propose(selection, query + lane, first + c);
        }
      }
    }
    for (uint level = 0; selection->counting && level < LEVELS; ++level) {
      real found[LANES];
      store_lanes(counts[level], found);
      for (uint lane = 0; lane < rows.live; ++lane)
        atomic_add(selection->counts + (size_t)(query + lane) * LEVELS + level, (uint)found[lane]);
    }
  }
}
#endif

// Adds to `counts` the base rows that are surely within each level.
kernel void count_within(SCORER_PARAMETERS, global const real* levels, global uint* counts) {
  local Pairs shared;
  Operands in = OPERANDS;
  in.upper = true;
  const Selection selection = {.counting = true, .levels = levels, .counts = counts};
  score_pairs(&shared, &in, &selection);
}

kernel void shortlist(SCORER_PARAMETERS, global const Neighbour* lists, uint k, global uint* counts,
                      global uint* candidates, uint room, uint batch) {
  local Pairs shared;
  const Operands in = OPERANDS;
  const Selection selection = {.lists = lists,
                               .k = k,
                               .counts = counts,
                               .candidates = candidates,
                               .room = room,
                               .batch = batch};
  score_pairs(&shared, &in, &selection);
}

// Takes `taken` of the `count` rows from `skip` on, which has the number `number`: every
// `stride`th, round and round, after the first `done`.
kernel void gather_round(global const real* base, uint skip, uint count, uint number, uint stride,
                         uint done, uint taken, global real* gathered, global uint* numbers) {
  // Enough work-items to a row that their reads are coalesced.
  const uint team = GROUP % 32 == 0 && DIMS >= 16 ? 32 : 1;
  for (uint i = get_global_id(0) / team; i < taken; i += get_global_size(0) / team) {
    const uint row = (ulong)(done + i) * stride % count;
    for (uint j = ME % team; j < DIMS; j += team)
      gathered[(size_t)i * DIMS + j] = base[(size_t)(skip + row) * DIMS + j];
    if (ME % team == 0) numbers[i] = number + row;
  }
}

kernel void clear_counts(global uint* counts, uint count) {
  for (uint at = get_global_id(0); at < count; at += get_global_size(0)) counts[at] = 0;
}

// Comparing bits flushes nothing.
#define precedes(a, b)                              \
  (bits_of((a).distance) < bits_of((b).distance) || \
   (bits_of((a).distance) == bits_of((b).distance) && (a).row < (b).row))

// A group to a query. One whose shortlist overflowed is measured against the whole round. Leaves
// the counts at zero.
kernel void settle_lists(global const real* queries, uint batch, uint end, global const real* base,
                         uint base_count, global const uint* numbers, global Neighbour* lists,
                         uint k, global uint* counts, global const uint* candidates, uint room) {
  local Neighbour found[GROUP];
  local uint found_count;
  for (uint query = batch + get_group_id(0); query < end; query += get_num_groups(0)) {
    global Neighbour* list = lists + (size_t)query * k;
    const bool everything = counts[query - batch] > room;
    const uint total = everything ? base_count : counts[query - batch];
    for (uint first = 0; first < total; first += GROUP) {
      if (ME == 0) found_count = 0;
      SYNC;
      Neighbour mine = {INFINITY, UINT_MAX};
      if (first + ME < total) {
        const uint c =
            everything ? first + ME : candidates[(size_t)(query - batch) * room + first + ME];
        mine.distance = careful_distance(queries + (size_t)query * DIMS, base + (size_t)c * DIMS);
        mine.row = numbers[c];
      }
      const bool enters = precedes(mine, list[k - 1]);
      if (enters) found[atomic_inc(&found_count)] = mine;
      SYNC;
      const uint count = found_count;
      uint place = 0;
      for (uint high = enters ? k : 0; place < high;) {
        const uint middle = (place + high) / 2;
        if (precedes(list[middle], mine)) {
          place = middle + 1;
        } else {
          high = middle;
        }
      }
      for (uint i = 0; enters && i < count; ++i) place += precedes(found[i], mine);
      // From the back, so that an entry has been read before another takes its place.
      for (uint strips = count > 0 ? (k + GROUP - 1) / GROUP : 0; strips > 0; --strips) {
        const uint from = (strips - 1) * GROUP + ME;
        const Neighbour old = list[min(from, k - 1)];
        uint to = from;
        for (uint i = 0; from < k && i < count; ++i) to += precedes(found[i], old);
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (to != from && to < k) list[to] = old;
        barrier(CLK_GLOBAL_MEM_FENCE);
      }
      if (enters && place < k) list[place] = mine;
      barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (ME == 0) counts[query - batch] = 0;
  }
}

// The same for a radius search. A query's record is `k` entries wide, and its terms are the last
// two.
kernel void settle_matches(global const real* queries, uint batch, uint end,
                           global const real* base, uint base_count, global const uint* numbers,
                           global Neighbour* lists, uint k, global uint* counts,
                           global const uint* candidates, uint room) {
  for (uint query = batch + get_group_id(0); query < end; query += get_num_groups(0)) {
    global Neighbour* record = lists + (size_t)query * k;
    const bool everything = counts[query - batch] > room;
    const uint total = everything ? base_count : counts[query - batch];
    for (uint i = ME; i < total; i += GROUP) {
      const uint c = everything ? i : candidates[(size_t)(query - batch) * room + i];
      if (numbers[c] < record[k - 2].row) continue;
      const Neighbour match = {
          careful_distance(queries + (size_t)query * DIMS, base + (size_t)c * DIMS), numbers[c]};
      if (bits_of(match.distance) > bits_of(record[k - 1].distance)) continue;
      const uint at = atomic_inc(&record[k - 1].row);
      if (at < k - 2) record[at] = match;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (ME == 0) counts[query - batch] = 0;
  }
}
