// Nearest neighbours on a device. The queries are a scorer's rows, and some of the base are its
// centroids. Groups take slices of those apart, so that a few queries fill the device too.
//
// A search goes in rounds. `shortlist` lists the base rows that might beat a query's kth, and
// `settle` measures them by the definition and merges them into its list.
#ifdef NEIGHBOURS
#define LEVELS 4

typedef struct {
  real distance;
  uint row;
} Neighbour;

typedef struct {
  bool counting;
  global const real* levels;
  global const Neighbour* lists;
  uint wanted;
  global uint* counts;  // Of each query's candidates, or of its rows within each level.
  global uint* candidates;
  uint room;
  uint batch;  // The query that `counts` and `candidates` start at.
} Quest;

#define levels_of(quest) ((quest)->counting ? LEVELS : 1)

// The squared distance that a base row must not exceed.
INLINE real edge_of(const Quest* quest, uint query, uint level) {
  const real edge = quest->counting
                        ? quest->levels[level]
                        : quest->lists[(size_t)(query + 1) * quest->wanted - 1].distance;
  if (DENORMALS) return edge;
  // Flushing may move a distance this far. Lists must be sure to hold it, and counts not to.
  const real doubt = 4 * DIMS * REAL_MIN + 4 * ROOT_ERROR * edge;
  return quest->counting ? edge - doubt : edge + doubt;
}

INLINE void propose(const Quest* quest, uint query, uint c) {
  const uint at = atomic_inc(quest->counts + query - quest->batch);
  if (at < quest->room) quest->candidates[(size_t)(query - quest->batch) * quest->room + at] = c;
}

// Calls the body with `query`, the first of a tile, and `from` and `to`, a slice of the centroids.
#define FOR_EACH_PART(in, tile_rows, block, worker, workers)                                     \
  for (uint tiles = ((in)->end - (in)->begin + (tile_rows)-1) / (tile_rows),                     \
            slices = (2 * (workers) + tiles - 1) / max(1u, tiles),                               \
            length = ((in)->k / (slices * (block)) + 1) * (block), part = (worker), query, from, \
            to;                                                                                  \
       tiles > 0 &&                                                                              \
       (query = (in)->begin + part % tiles * (tile_rows), from = part / tiles * length,          \
       to = min((in)->k, from + length), from < (in)->k);                                        \
       part += (workers))

#if SCORER
typedef struct {
  Stage stage;
  uint rows[GROUP];
  float2 sizes[4][GROUP];
  uint centroid_error;
} Pairs;

INLINE void score_pairs(local Pairs* shared, const Operands* in, const Quest* quest) {
#if FILTERED
  if (ME == 0) shared->centroid_error = 0;
  SYNC;
  const float rho = centroid_error(in, &shared->centroid_error);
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
    for (uint i = 0; i < 4 * levels_of(quest); ++i) {
      const uint r = i % 4, slot = QUAD + r;
      const real edge = edge_of(quest, shared->rows[slot], i / 4);
#if FILTERED
      const Doubt doubt = doubt_of(in,
                                   shared->sizes[0][slot] + shared->sizes[1][slot] +
                                       shared->sizes[2][slot] + shared->sizes[3][slot],
                                   rho);
      const float distance = sqrt(edge) * scale_of(in->frame);
      const float limit =
          quest->counting ? sure_score(doubt, distance) : score_limit(doubt, distance);
#else
      const real limit = edge;
#endif
      limits[r][i / 4] = query + slot < in->end ? limit : -INFINITY;
      counts[r][i / 4] = 0;
    }

    for (uint first = from; first < to; first += BLOCK) {
      score scores[4][SPAN];
      score_block(&shared->stage, &tile, in, first, scores);
#pragma unroll
      for (uint i = 0; i < 4 * levels_of(quest); ++i) {
        uint found = 0;
#pragma unroll
        for (uint s = 0; s < SPAN; ++s)
          found |= (uint)(scores[i % 4][s] <= limits[i % 4][i / 4]) << s;
        for (uint s = 0; first + BLOCK > to && s < SPAN; ++s)
          found &= ~((uint)(centroid_of(first, s) >= to) << s);
        counts[i % 4][i / 4] += popcount(found);
        for (; !quest->counting && found != 0; found &= found - 1) {
          propose(quest, query + QUAD + i, centroid_of(first, 31 - clz(found & -found)));
        }
      }
    }
#pragma unroll
    for (uint i = 0; i < 4 * LEVELS; ++i) {
      if (!quest->counting || counts[i % 4][i / 4] == 0) continue;
      atomic_add(quest->counts + (size_t)(query + QUAD + i % 4) * LEVELS + i / 4,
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

INLINE void score_pairs(local Pairs* shared, const Operands* in, const Quest* quest) {
  FOR_EACH_PART(in, LANES, TILE, (uint)get_global_id(0), (uint)get_global_size(0)) {
    Rows rows;
    load_rows(&rows, in->data + (size_t)query * DIMS, min((uint)LANES, in->end - query));
    real edges[LEVELS][LANES];
    reals counts[LEVELS];  // A round is short enough for these to be exact.
    for (uint level = 0; level < levels_of(quest); ++level) {
      counts[level] = 0;
      for (uint lane = 0; lane < LANES; ++lane)
        edges[level][lane] = lane < rows.live ? edge_of(quest, query + lane, level) : -1;
    }
    for (uint first = from; first < to; first += TILE) {
      reals sums[TILE];
      measure_tile(&rows, in->centroids, first, to, sums);
#pragma unroll
      for (uint c = 0; c < TILE; ++c) {
        if (first + c >= to) continue;
        for (uint level = 0; quest->counting && level < LEVELS; ++level) {
          counts[level] += sums[c] <= load_lanes(edges[level]) ? (reals)1 : (reals)0;
        }
        if (quest->counting || !any_lane(sums[c] <= load_lanes(edges[0]))) continue;
        real distances[LANES];
        store_lanes(sums[c], distances);
        for (uint lane = 0; lane < LANES; ++lane) {
          if (distances[lane] <= edges[0][lane]) propose(quest, query + lane, first + c);
        }
      }
    }
    for (uint level = 0; quest->counting && level < LEVELS; ++level) {
      real found[LANES];
      store_lanes(counts[level], found);
      for (uint lane = 0; lane < rows.live; ++lane)
        atomic_add(quest->counts + (size_t)(query + lane) * LEVELS + level, (uint)found[lane]);
    }
  }
}
#endif

#define PAIR_ARGUMENTS \
  global const real *data, global const real *centroids, global const real *frame, uint skip, uint k

// Adds to `counts` the base rows that are surely within each level.
kernel void count_within(PAIR_ARGUMENTS, global const real* levels, global uint* counts,
                         SCORER_ARGUMENTS) {
  local Pairs shared;
  centroids += (size_t)skip * DIMS;
  const Operands in = OPERANDS;
  const Quest quest = {true, levels, 0, 0, counts, 0, 0, 0};
  score_pairs(&shared, &in, &quest);
}

#define LIST_ARGUMENTS                                                                           \
  global Neighbour *lists, uint wanted, global uint *counts, global uint *candidates, uint room, \
      uint batch

kernel void shortlist(PAIR_ARGUMENTS, LIST_ARGUMENTS, SCORER_ARGUMENTS) {
  local Pairs shared;
  centroids += (size_t)skip * DIMS;
  const Operands in = OPERANDS;
  const Quest quest = {false, 0, lists, wanted, counts, candidates, room, batch};
  score_pairs(&shared, &in, &quest);
}

// Comparing bits flushes nothing.
#define precedes(a, b)                              \
  (bits_of((a).distance) < bits_of((b).distance) || \
   (bits_of((a).distance) == bits_of((b).distance) && (a).row < (b).row))

// A group to a query. One whose shortlist overflowed is measured against the whole round, as all
// are if `room` is 0. Leaves the counts at zero. Base row `skip` is number `number`.
kernel void settle_lists(PAIR_ARGUMENTS, LIST_ARGUMENTS, uint end, uint number) {
  local Neighbour found[GROUP];
  local uint found_count;
  for (uint query = batch + get_group_id(0); query < end; query += get_num_groups(0)) {
    global Neighbour* list = lists + (size_t)query * wanted;
    const bool everything = room == 0 || counts[query - batch] > room;
    const uint total = everything ? k : counts[query - batch];
    for (uint first = 0; first < total; first += GROUP) {
      if (ME == 0) found_count = 0;
      SYNC;
      Neighbour mine = {INFINITY, UINT_MAX};
      if (first + ME < total) {
        const uint c =
            everything ? first + ME : candidates[(size_t)(query - batch) * room + first + ME];
        mine.distance =
            careful_distance(data + (size_t)query * DIMS, centroids + (size_t)(skip + c) * DIMS);
        mine.row = number + c;
      }
      const bool enters = precedes(mine, list[wanted - 1]);
      if (enters) found[atomic_inc(&found_count)] = mine;
      SYNC;
      const uint count = found_count;
      uint place = 0;
      for (uint high = enters ? wanted : 0; place < high;) {
        const uint middle = (place + high) / 2;
        if (precedes(list[middle], mine)) {
          place = middle + 1;
        } else {
          high = middle;
        }
      }
      for (uint i = 0; enters && i < count; ++i) place += precedes(found[i], mine);
      // From the back, so that an entry has been read before another takes its place.
      for (uint strips = count > 0 ? (wanted + GROUP - 1) / GROUP : 0; strips > 0; --strips) {
        const uint from = (strips - 1) * GROUP + ME;
        const Neighbour old = list[min(from, wanted - 1)];
        uint to = from;
        for (uint i = 0; from < wanted && i < count; ++i) to += precedes(found[i], old);
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (to != from && to < wanted) list[to] = old;
        barrier(CLK_GLOBAL_MEM_FENCE);
      }
      if (enters && place < wanted) list[place] = mine;
      barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (ME == 0) counts[query - batch] = 0;
  }
}
#endif
