// The `assign` and `measure` kernels for a GPU. A few long-lived groups stride over the rows. Each
// queues the rows that need a search, and those that a filter leaves in doubt, so that tiles are
// full however few they are.
//
//   BOUNDS  1 to skip the rows whose keys show that they cannot have moved: see travel.hpp
#if SCORER
typedef struct {
  Operands in;
  bool delicate;
  bool cold;
  global int* labels;
  // For `assign`,
  bool summing;
  global const real* weights;
  global const int* units;
  global real* keys;
  global const real* travel;
  // and for `measure`.
  global int* labels_out;
  global real* distances;
} Job;

typedef struct {
  Search search;
  uint waiting[2 * GROUP];
  uint waiting_count;
  uint doubtful[FILTERED ? 2 * GROUP : 1];
  float limits[FILTERED ? 2 * GROUP : 1];
  uint doubtful_count;
  uint centroid_error;
  uint moved[GROUP];
  int from[GROUP];
  int to[GROUP];
  uint move_count;
} Shared;

INLINE void write_distance(const Job* job, uint row, uint label) {
  job->labels_out[row] = label;
  job->distances[row] =
      careful_distance(job->in.data + (size_t)row * DIMS, job->in.centroids + (size_t)label * DIMS);
}

// `margin` is how much nearer the row's centroid is than any other, at least.
INLINE void settle(local Shared* shared, const Job* job, uint row, uint label, real margin) {
  const int before = job->cold ? -1 : job->labels[row];
  if (before != label) job->labels[row] = label;
  if (!job->summing) {
    write_distance(job, row, label);
    return;
  }
  if (BOUNDS) {
    job->keys[row] = margin > 0 ? (margin + job->travel[label]) * (1 - 4 * REAL_EPSILON) : 0;
  }
  if (before == label) return;
  const uint at = atomic_inc(&shared->move_count);
  shared->moved[at] = row;
  shared->from[at] = before;
  shared->to[at] = label;
}

// A work-item to a column, so that reads are coalesced and no two atomics of a row collide.
INLINE void sum_moves(local Shared* shared, const Job* job, Words words) {
#ifdef LIMBS
  for (uint at = ME; at < shared->move_count * (DIMS + 1); at += GROUP) {
    const uint move = at / (DIMS + 1), row = shared->moved[move];
    move_column(words, job->in.data + (size_t)row * DIMS, at % (DIMS + 1),
                weight_of(job->weights, row), job->units, shared->from[move], shared->to[move]);
  }
#endif
}

#if FILTERED
INLINE void judge(local Shared* shared, const Job* job, Top top, bool live, bool listing) {
  local Search* search = &shared->search;
  if (!live) return;
  const float2 size =
      search->sizes[0][ME] + search->sizes[1][ME] + search->sizes[2][ME] + search->sizes[3][ME];
  const Doubt doubt = doubt_of(&job->in, size, as_float(shared->centroid_error));
  const float upper = upper_bound(doubt, top.best);
  const float margin = listing ? 0 : lower_bound(doubt, top.second) - upper;
  if (listing || margin > 0) {
    settle(shared, job, search->rows[ME], listing ? recheck(search, &job->in) : top.label,
           0.999f * margin / scale_of(job->in.frame));
  } else {
    const uint at = atomic_inc(&shared->doubtful_count);
    shared->doubtful[at] = search->rows[ME];
    shared->limits[at] = score_limit(doubt, upper);
  }
}
#else
INLINE void judge(local Shared* shared, const Job* job, Top top, bool live, bool listing) {
  if (!live) return;
  const uint row = shared->search.rows[ME];
  // The definition errs now, and again in the passes that skip the row. So may this arithmetic.
  const real error = 3 * ROOT_ERROR + 8 * REAL_EPSILON;
  const real margin = sqrt(top.second) * (1 - error) - sqrt(top.best) * (1 + error) -
                      8 * sqrt((real)DIMS * REAL_MIN);
  if (!DENORMALS && !(margin > 0) &&
      (job->delicate || is_delicate(job->in.data + (size_t)row * DIMS))) {
    Nearest nearest = {ULONG_MAX, 0};
    for (uint c = 0; c < job->in.k; ++c) try_centroid(&nearest, &job->in, row, c);
    top.label = nearest.label;
  }
  settle(shared, job, row, top.label, margin);
}
#endif

#define LOOK_AHEAD 8

// A bit for each of a work-item's next rows that needs a search, and then a one to mark the end.
// They are tested together, since each takes two trips to memory.
INLINE uint open_rows(const Job* job, uint first) {
  const bool bounded = BOUNDS && !job->cold;
  real keys[LOOK_AHEAD];
  int labels[LOOK_AHEAD];
#pragma unroll
  for (uint i = 0; i < LOOK_AHEAD; ++i) {
    const uint row = first + i * (uint)get_global_size(0);
    keys[i] = bounded && row < job->in.end ? job->keys[row] : 0;
    labels[i] = bounded && row < job->in.end ? job->labels[row] : 0;
  }
  uint open = 1u << LOOK_AHEAD;
#pragma unroll
  for (uint i = 0; i < LOOK_AHEAD; ++i) {
    const bool skips = bounded && keys[i] > job->travel[labels[i]];
    open |= (uint)(first + i * (uint)get_global_size(0) < job->in.end && !skips) << i;
  }
  return open;
}

INLINE void search_rows(local Shared* shared, const Job* job, Words words) {
  local Search* search = &shared->search;
  if (ME == 0) shared->waiting_count = shared->doubtful_count = shared->centroid_error = 0;
  SYNC;
#if FILTERED
  centroid_error(&job->in, &shared->centroid_error);
#endif
  uint next = job->in.begin + get_group_id(0) * GROUP;
  uint waiting = 0, doubtful = 0, open = 1;
  for (;;) {
    for (; waiting < GROUP && next < job->in.end; next += get_global_size(0)) {
      if (open == 1) open = open_rows(job, next + ME);
      if (open & 1) shared->waiting[atomic_inc(&shared->waiting_count)] = next + ME;
      open >>= 1;
      // Another work-item may write the key and the label that this one has read.
      barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
      waiting = shared->waiting_count;
      SYNC;
    }
    if (waiting + doubtful == 0) break;

    // A tile from the end of one of the queues. Spare work-items repeat its last row.
    const bool listing = FILTERED && (doubtful >= GROUP || waiting == 0);
    const uint queued = listing ? doubtful : waiting;
    const uint live = min(queued, (uint)GROUP);
    const uint at = queued - live + min(ME, live - 1);
    search->rows[ME] = listing ? shared->doubtful[at] : shared->waiting[at];
#if FILTERED
    search->limits[ME] = listing && ME < live ? shared->limits[at] : -INFINITY;
    search->counts[ME] = 0;
#endif
    waiting -= listing ? 0 : live;
    if (ME == 0) {
      shared->waiting_count = waiting;
      shared->doubtful_count = doubtful - (listing ? live : 0);
      shared->move_count = 0;
    }
    SYNC;
    judge(shared, job, sweep(search, &job->in, listing), ME < live, listing);
    SYNC;
    doubtful = shared->doubtful_count;
    sum_moves(shared, job, words);
    SYNC;
  }
}

#ifdef LIMBS
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void assign(ASSIGN_ARGUMENTS) {
  local Shared shared;
  OPEN_WORDS(words, changes);
  const Job job = {OPERANDS, delicate, cold, labels, true, weights, units, keys, travel, 0, 0};
  search_rows(&shared, &job, words);
  CLOSE_WORDS(words, changes);
}
#endif

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void measure(MEASURE_ARGUMENTS) {
  local Shared shared;
  Job job = {OPERANDS, delicate, true, labels, false, 0, 0, 0, 0, labels_out, distances};
  for (uint row = begin + get_global_id(0); !cold && row < end; row += get_global_size(0)) {
    write_distance(&job, row, labels[row]);
  }
  if (!cold) job.in.end = begin;
  search_rows(&shared, &job, 0);
}
#endif
