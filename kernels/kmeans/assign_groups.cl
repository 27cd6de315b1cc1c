// Labels rows on a GPU, through the tiled scorer or CLBlast. A few long-lived groups stride over
// the rows. Each queues the rows that need a search, and those that a filter leaves in doubt, so
// that tiles are full however few they are:
//
//   rows -> bound holds? -> waiting -> best two -> far enough apart? -> settled -> moved -> sums
//                                                  -> doubtful -> candidates -> definition -^
//
// It has no build options of its own.
#include "kernels/kmeans/arguments.cl"
#include "kernels/kmeans/best_two.cl"

#if FUSED
typedef struct {
  TileSearch search;
  uint waiting[2 * GROUP];
  uint waiting_count;
  uint doubtful[FILTERED ? 2 * GROUP : 1];
  float limits[FILTERED ? 2 * GROUP : 1];
  uint doubtful_count;
  uint base_error;
  uint moved[GROUP];
  int from[GROUP];
  int to[GROUP];
  uint move_count;
} Shared;

INLINE void write_distances(const Arguments* args) {
  for (uint row = args->in.begin + get_global_id(0); row < args->in.end;
       row += get_global_size(0)) {
    write_distance(args, row, args->labels[row]);
  }
}

// `margin` is how much nearer the row's centroid is than any other, at least.
INLINE void settle(local Shared* shared, const Arguments* args, uint row, uint label, real margin) {
  const int before = args->cold ? -1 : args->labels[row];
  if (before != label) args->labels[row] = label;
  if (!args->summing) {
    write_distance(args, row, label);
    return;
  }
  if (args->bounds) args->bounds[row] = bound_for(margin, args->drift[label]);
  if (before == label) return;
  const uint at = atomic_inc(&shared->move_count);
  shared->moved[at] = row;
  shared->from[at] = before;
  shared->to[at] = label;
}

// A work-item to a column, so that reads are coalesced and no two atomics of a row collide.
INLINE void sum_moves(local Shared* shared, const Arguments* args, Words words) {
  for (uint at = ME; at < shared->move_count * (DIMS + 1); at += GROUP) {
    const uint move = at / (DIMS + 1), row = shared->moved[move];
    move_column(words, &args->layout, args->in.rows + (size_t)row * DIMS, at % (DIMS + 1),
                weight_of(args->weights, row), shared->from[move], shared->to[move]);
  }
}

#if FILTERED
INLINE void judge(local Shared* shared, const Arguments* args, Top top, bool live, bool listing) {
  local TileSearch* search = &shared->search;
  if (!live) return;
  const ErrorBound bound =
      error_bound(&args->in, size_of_row(search->sizes, ME), as_float(shared->base_error));
  const float upper = upper_bound(bound, top.best);
  const float margin = listing ? 0 : lower_bound(bound, top.second) - upper;
  if (listing || margin > 0) {
    settle(shared, args, search->rows[ME], listing ? recheck(search, &args->in) : top.label,
           unscaled(&args->in, margin));
  } else {
    const uint at = atomic_inc(&shared->doubtful_count);
    shared->doubtful[at] = search->rows[ME];
    shared->limits[at] = score_limit(bound, upper);
  }
}
#else
INLINE void judge(local Shared* shared, const Arguments* args, Top top, bool live, bool listing) {
  if (!live) return;
  const uint row = shared->search.rows[ME];
  const real margin = margin_between(top.best, top.second);
  if (!DENORMALS && !(margin > 0) &&
      (args->base_may_underflow || may_underflow(args->in.rows + (size_t)row * DIMS))) {
    Nearest nearest = {ULONG_MAX, 0};
    for (uint c = 0; c < args->in.base_count; ++c) try_centroid(&nearest, &args->in, row, c);
    top.label = nearest.label;
  }
  settle(shared, args, row, top.label, margin);
}
#endif

INLINE void label_rows(local Shared* shared, const Arguments* args, Words words) {
  local TileSearch* search = &shared->search;
  if (ME == 0) shared->waiting_count = shared->doubtful_count = shared->base_error = 0;
  SYNC;
#if FILTERED
  base_error(&args->in, &shared->base_error);
#endif
  uint next = args->in.begin + get_group_id(0) * GROUP;
  uint waiting = 0, doubtful = 0, open = 1;
  for (;;) {
    for (; waiting < GROUP && next < args->in.end; next += get_global_size(0)) {
      // A one marks the end of the bits.
      if (open == 1) open = open_rows(args, next + ME, get_global_size(0)) | 1u << LOOK_AHEAD;
      if (open & 1) shared->waiting[atomic_inc(&shared->waiting_count)] = next + ME;
      open >>= 1;
      // Another work-item may write the bound and the label that this one has read.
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
    judge(shared, args, sweep(search, &args->in, listing), ME < live, listing);
    SYNC;
    doubtful = shared->doubtful_count;
    if (args->summing) sum_moves(shared, args, words);
    SYNC;
  }
}
#endif
