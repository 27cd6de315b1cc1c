// A step of k-means++: marks the candidates that are nearer to each row than `nearest`, and sums by
// how much.
//
//   marks  for each row, a bit for each candidate
//   tried  [row][candidate], the marked distances, or null. With it, `nearest` and `marks` too are
//          of all the loop's rows
//   gains  for each candidate, the words of an ExactSum
//
//   GAIN_WORDS  words in an ExactSum
//   GAIN_BITS   bits in each
//   GAIN_UNIT   the exponent of the lowest one's unit
#include "kernels/kmeans/draw.cl"
#include "kernels/scorers/gpu/lanes.cl"

kernel void try_candidates(ulong first, ulong count, global const real* rows,
                           global const real* weights, global const real* nearest,
                           global const real* candidates, uint trials, int candidates_may_underflow,
                           global uint* marks, global real* tried, global long* gains) {
  if (tried) nearest += first, marks += first, tried += first * trials;
  OPEN_WORDS(words, gains, trials * GAIN_WORDS);
  const Limbs limbs = {1, GAIN_BITS, RECIPROCAL(GAIN_BITS), GAIN_UNIT};
  FOR_EACH_VECTOR(row, live, count) {
    Rows vector;
    load_rows(&vector, rows + row * DIMS, live);
    for (uint lane = 0; lane < vector.live; ++lane) marks[row + lane] = 0;
    for (uint base = 0; base < trials; base += TILE) {
      reals sums[TILE];
      if (base + SHORT_TILE < trials) {
        measure_tile(&vector, candidates, base, trials, TILE, sums);
      } else {
        measure_tile(&vector, candidates, base, trials, SHORT_TILE, sums);
      }
      for (uint trial = base; trial < min(trials, base + TILE); ++trial) {
        real distances[LANES];
        store_lanes(sums[trial - base], distances);
        for (uint lane = 0; lane < vector.live; ++lane) {
          global const real* values = vector.first + lane * DIMS;
          const real distance = !DENORMALS && (candidates_may_underflow || may_underflow(values))
                                    ? careful_distance(values, candidates + (size_t)trial * DIMS)
                                    : distances[lane];
          if (bits_of(distance) >= bits_of(nearest[row + lane])) continue;
          marks[row + lane] |= 1u << trial;
          if (tried) tried[(row + lane) * trials + trial] = distance;
          const Binary weight = weight_of(weights, row + lane);
          move_product(words, -1, trial * GAIN_WORDS, limbs, binary(nearest[row + lane]), weight);
          move_product(words, trial * GAIN_WORDS, -1, limbs, binary(distance), weight);
        }
      }
    }
  }
  CLOSE_WORDS(words);
}
