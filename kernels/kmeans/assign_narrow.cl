// Labels rows through the tensor scorer. Each step is a kernel of its own, since scoring wants
// registers and the others want threads:
//
//   list_open -> search_open -> far enough apart? ----------------------> sum_moves
//                               a few known candidates -> definition --^
//                               search_crowded -> definition ----------^
//
//   lists  [ the three counts | open rows | crowded rows, with limits | moves, with old labels ]
//
// It has no build options of its own.
#include "kernels/kmeans/tile_search.cl"

#if SCORER == TENSOR
#define OPEN 0
#define CROWDED 1
#define MOVED 2

typedef struct {
  global uint* counts;
  global uint* open;
  global uint2* crowded;
  global uint2* moves;
} Lists;

INLINE Lists lists_for(global uint* lists, uint rows) {
  global uint2* crowded = (global uint2*)(lists + 4);
  return (Lists){lists, (global uint*)(crowded + 2 * (size_t)rows), crowded, crowded + rows};
}

#define SEARCH_ARGUMENTS                                                                  \
  {                                                                                       \
    .in = OPERANDS, .cold = cold, .labels = labels, .summing = summing, .bounds = bounds, \
    .drift = drift                                                                        \
  }
#define skips_rows(args) ((args)->bounds && !(args)->cold)
#define FOR_EACH_TILE(top, count) \
  for (uint top = get_group_id(0) * GROUP; top < (count); top += get_global_size(0))

kernel IN_GROUPS void clear_lists(SCORER_PARAMETERS, global uint* lists) {
  if (get_global_id(0) < 4) lists[ME] = 0;
}

// In order within each stretch of rows, which takes one addition to the global count.
kernel IN_GROUPS void list_open(SCORER_PARAMETERS, int cold, int summing, global int* labels,
                                global real* bounds, global const real* drift, global uint* lists) {
  local uint found[LOOK_AHEAD * GROUP], count, start;
  const Arguments args = SEARCH_ARGUMENTS;
  const Lists to = lists_for(lists, end - begin);
  for (uint top = begin + get_group_id(0) * LOOK_AHEAD * GROUP; top < end;
       top += LOOK_AHEAD * get_global_size(0)) {
    if (ME == 0) count = 0;
    SYNC;
    const uint open = open_rows(&args, top + ME, GROUP);
    UNROLL for (uint i = 0; i < LOOK_AHEAD; ++i) {
      if (open >> i & 1) found[atomic_inc(&count)] = top + i * GROUP + ME;
    }
    SYNC;
    if (ME == 0) start = atomic_add(to.counts + OPEN, count);
    SYNC;
    for (uint at = ME; at < count; at += GROUP) to.open[start + at] = found[at];
    SYNC;
  }
}

// `margin` is how much nearer the row's centroid is than any other, at least.
INLINE void settle(const Arguments* args, Lists lists, uint row, uint label, real margin) {
  const int before = args->cold ? -1 : args->labels[row];
  if (args->bounds) args->bounds[row] = bound_for(margin, args->drift[label]);
  if (before == label) return;
  args->labels[row] = label;
  if (args->summing) lists.moves[atomic_inc(lists.counts + MOVED)] = (uint2)(row, before);
}

// What the scores leave of a row's search.
typedef struct {
  uint label;
  real margin;  // Above zero if that is all.
  float limit;  // Otherwise, the score that a candidate must reach,
  bool known;   // and whether each of those is the best of its quarter.
} Verdict;

// `worst` is errors_of() the worst centroid, or for float16 the largest ρ.
INLINE Verdict judge(const Operands* in, uint row, local const Quarters* found, float2 worst,
                     float* rest) {
  Least least = NO_LEAST;
  float seconds = INFINITY;
  UNROLL for (uint part = 0; part < 4; ++part) {
    keep_least(&least, as_int(found->best[part][ME]), part);
    seconds = fmin(seconds, found->second[part][ME]);
  }
  const float best = as_float(least.best);
  const uint label = found->label[least.where][ME];
  const float2 size = in->copy_terms[in->copy_at + row].xy;
  const ErrorBound bound = error_bound(in, size, worst.x);
  const float upper =
      upper_bound(bound, raised(best, size, seconds > best ? errors_of(in, label) : worst));
  const float margin = lower_bound(bound, fmin(seconds, as_float(least.second))) - upper;
  const float limit = score_limit(bound, upper);

  const bool known = BYTES && seconds > limit;
  UNROLL for (uint part = 0; part < 4; ++part) seconds =
      found->best[part][ME] > limit ? fmin(seconds, found->best[part][ME]) : seconds;
  *rest = lower_bound(bound, seconds);
  return (Verdict){label, unscaled(in, margin), limit, known};
}

kernel IN_GROUPS void search_open(SCORER_PARAMETERS, int cold, int summing, global int* labels,
                                  global real* bounds, global const real* drift,
                                  global uint* lists) {
  local Stage stage;
  local Quarters found;
  local uint slots[GROUP], largest[2];
  local Pairs pairs;
  const Arguments args = SEARCH_ARGUMENTS;
  const Operands* in = &args.in;
  const Lists to = lists_for(lists, end - begin);
  const uint count = skips_rows(&args) ? to.counts[OPEN] : end - begin;
  if (ME < 2) largest[ME] = 0;
  SYNC;
  largest_term(in, ERRORS, largest);
  if (BYTES) largest_term(in, GIVES, largest + 1);

  FOR_EACH_TILE(top, count) {
    const uint at = min(top + ME, count - 1);
    slots[ME] = skips_rows(&args) ? to.open[at] : begin + at;
    if (BYTES && ME == 0) pairs.count = 0;
    SYNC;
    find_best_two(&stage, in, slots, &found);
    const uint row = slots[ME];
    float rest;
    Verdict verdict = judge(in, row, &found, as_float2(vload2(0, largest)), &rest);
    const bool live = top + ME < count, doubtful = live && !(verdict.margin > 0);
#if BYTES
    UNROLL for (uint part = 0; part < 4; ++part) {
      if (doubtful && verdict.known && found.best[part][ME] <= verdict.limit)
        pairs.listed[atomic_inc(&pairs.count)] = pair_of(ME, found.label[part][ME]);
    }
    SYNC;
    Nearest nearest = NO_NEAREST;
    recheck(&pairs, pairs.count, in, slots, &nearest);
    if (doubtful) {
      const real beyond = unscaled(in, fmax(rest, 0.0f));
      verdict.label = nearest.label;
      verdict.margin = margin_between(nearest.best, fmin(nearest.second, beyond * beyond));
    }
#endif
    if (doubtful && !verdict.known) {
      to.crowded[atomic_inc(to.counts + CROWDED)] = (uint2)(row, as_uint(verdict.limit));
    } else if (live) {
      settle(&args, to, row, verdict.label, verdict.margin);
    }
    SYNC;
  }
}

kernel IN_GROUPS void search_crowded(SCORER_PARAMETERS, int cold, int summing, global int* labels,
                                     global real* bounds, global const real* drift,
                                     global uint* lists) {
  local Stage stage;
  local uint slots[GROUP];
  local float limits[GROUP];
  local Pairs pairs;
  const Arguments args = SEARCH_ARGUMENTS;
  const Lists to = lists_for(lists, end - begin);
  const uint count = to.counts[CROWDED];
  FOR_EACH_TILE(top, count) {
    const uint2 entry = to.crowded[min(top + ME, count - 1)];
    slots[ME] = entry.x;
    limits[ME] = top + ME < count ? as_float(entry.y) : -INFINITY;
    if (ME == 0) pairs.count = 0;
    SYNC;
    const Nearest nearest = find_among_all(&stage, &pairs, &args.in, slots, limits);
    if (top + ME < count) settle(&args, to, slots[ME], nearest.label, 0);
    SYNC;
  }
}

// A work-item to a column, so that reads are coalesced and no two atomics of a row collide.
kernel IN_GROUPS void sum_moves(SCORER_PARAMETERS, global const int* labels,
                                global const real* weights, uint bits, uint weight_at, uint rows_at,
                                global const int* units, global long* sums, global uint* lists) {
  const Lists from = lists_for(lists, end - begin);
  const ulong count = (ulong)from.counts[MOVED] * (DIMS + 1);
  const SumLayout layout = {bits, RECIPROCAL(max(bits, 1u)), weight_at, rows_at, units};
  // Gathering pays only if a group has more to add than there are words.
  const ulong size = (ulong)base_count * (rows_at + 1);
  OPEN_WORDS(words, sums, count > size * get_num_groups(0) ? size : 0);
  for (ulong at = get_global_id(0); at < count; at += get_global_size(0)) {
    const uint2 move = from.moves[at / (DIMS + 1)];
    move_column(words, &layout, rows + (size_t)move.x * DIMS, at % (DIMS + 1),
                weight_of(weights, move.x), move.y, labels[move.x]);
  }
  CLOSE_WORDS(words);
}

kernel IN_GROUPS void measure_labelled(SCORER_PARAMETERS, global const int* labels,
                                       global int* labels_out, global real* distances) {
  const Arguments args = {.in = OPERANDS, .labels_out = labels_out, .distances = distances};
  for (uint row = begin + get_global_id(0); row < end; row += get_global_size(0))
    write_distance(&args, row, labels[row]);
}
#endif
