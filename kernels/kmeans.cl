// The chunk kernels of k-means. Work-items stride over the rows, LANES at a time.
//
//   WEIGHTED                     1 if `weights` has a value for each row
//   BITS, LIMBS, WEIGHT_LIMBS    the layout of a cluster's sums

#define FOR_EACH_TILE(row, count) \
  for (ulong row = get_global_id(0) * LANES; row < count; row += get_global_size(0) * LANES)

#define LIVE(row, count) ((uint)min((ulong)LANES, count - row))

Binary weight_of(global const real* weights, ulong row) {
  const Binary one = {1, 0, false};
  return WEIGHTED ? binary(weights[row]) : one;
}

#ifdef LIMBS

#define WEIGHT_AT (LIMBS * DIMS)
#define ROWS_AT (WEIGHT_AT + WEIGHT_LIMBS)

// Moves column j of a row between two clusters' sums. Column DIMS stands for its weight and count.
void move_column(Words words, global const real* row, uint j, Binary weight,
                 global const int* units, int from_label, int to_label) {
  // With no cluster to leave, every word that `from` leads to is negative too.
  const long from = (long)from_label * (ROWS_AT + 1);
  const long to = (long)to_label * (ROWS_AT + 1);
  if (j < DIMS) {
    const Limbs limbs = {DIMS, BITS, units[j]};
    move_product(words, from + j, to + j, limbs, binary(row[j]), weight);
    return;
  }
  if (WEIGHTED) {
    const Limbs limbs = {1, BITS, units[DIMS]};
    move_integer(words, from + WEIGHT_AT, to + WEIGHT_AT, limbs, weight.size, weight.exponent,
                 false);
  }
  if (from >= 0) add_word(words + from + ROWS_AT, -1);
  add_word(words + to + ROWS_AT, 1);
}
#endif

#define SEARCH_ARGUMENTS                                                           \
  ulong first, ulong count, global const real *data, global const real *centroids, \
      global const real *frame, uint k, int delicate, int cold, global int *labels
// `assign` labels each row, and moves those whose label changed between the clusters' sums.
#define ASSIGN_ARGUMENTS                                                                       \
  SEARCH_ARGUMENTS, global const real *weights, global const int *units, global long *changes, \
      global real *keys, global const real *travel, SCORER_ARGUMENTS
// `measure` gives the host each row's label and its distance to that centroid.
#define MEASURE_ARGUMENTS \
  SEARCH_ARGUMENTS, global int *labels_out, global real *distances, SCORER_ARGUMENTS

// These two suit a CPU, and need nothing of a device. A GPU's are in device/assign.cl.
#if !SCORER
#ifdef LIMBS
kernel void assign(ASSIGN_ARGUMENTS) {
  OPEN_WORDS(words, changes);
  FOR_EACH_TILE(row, count) {
    Rows rows;
    index nearest[LANES];
    load_rows(&rows, data + row * DIMS, LIVE(row, count));
    find_nearest(&rows, centroids, k, delicate, nearest);
    for (uint lane = 0; lane < rows.live; ++lane) {
      const int before = cold ? -1 : labels[row + lane];
      if (before == nearest[lane]) continue;
      labels[row + lane] = nearest[lane];
      if (BOUNDS) keys[row + lane] = 0;
      for (uint j = 0; j <= DIMS; ++j) {
        move_column(words, rows.first + lane * DIMS, j, weight_of(weights, row + lane), units,
                    before, nearest[lane]);
      }
    }
  }
  CLOSE_WORDS(words, changes);
}

#endif

kernel void measure(MEASURE_ARGUMENTS) {
  FOR_EACH_TILE(row, count) {
    const uint live = LIVE(row, count);
    if (cold) {
      Rows rows;
      index nearest[LANES];
      load_rows(&rows, data + row * DIMS, live);
      find_nearest(&rows, centroids, k, delicate, nearest);
      for (uint lane = 0; lane < live; ++lane) labels[row + lane] = nearest[lane];
    }
    for (ulong at = row; at < row + live; ++at) {
      labels_out[at] = labels[at];
      distances[at] = careful_distance(data + at * DIMS, centroids + (size_t)labels[at] * DIMS);
    }
  }
}

#endif

#ifdef GAIN_WORDS

// For k-means++: marks the candidates that are nearer to each row than `nearest`, and sums by how
// much, in the words of an ExactSum for each candidate.
kernel void try_candidates(ulong first, ulong count, global const real* data,
                           global const real* weights, global const real* nearest,
                           global const real* candidates, uint trials, int delicate,
                           global uint* marks, global long* gains) {
  OPEN_WORDS(words, gains);
  const Limbs limbs = {1, GAIN_BITS, GAIN_UNIT};
  FOR_EACH_TILE(row, count) {
    Rows rows;
    load_rows(&rows, data + row * DIMS, LIVE(row, count));
    for (uint lane = 0; lane < rows.live; ++lane) marks[row + lane] = 0;
    for (uint base = 0; base < trials; base += TILE) {
      reals sums[TILE];
      measure_tile(&rows, candidates, base, trials, sums);
      for (uint trial = base; trial < min(trials, base + TILE); ++trial) {
        real distances[LANES];
        store_lanes(sums[trial - base], distances);
        for (uint lane = 0; lane < rows.live; ++lane) {
          global const real* values = rows.first + lane * DIMS;
          const real distance = !DENORMALS && (delicate || is_delicate(values))
                                    ? careful_distance(values, candidates + (size_t)trial * DIMS)
                                    : distances[lane];
          if (bits_of(distance) >= bits_of(nearest[row + lane])) continue;
          marks[row + lane] |= 1u << trial;
          const Binary weight = weight_of(weights, row + lane);
          move_product(words, -1, trial * GAIN_WORDS, limbs, binary(nearest[row + lane]), weight);
          move_product(words, trial * GAIN_WORDS, -1, limbs, binary(distance), weight);
        }
      }
    }
  }
  CLOSE_WORDS(words, gains);
}

#endif
