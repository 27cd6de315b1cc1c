// Every scorer, of which a build keeps one, and the kernel with which the host checks a filter.
//
//   bounds  [row][base row], the least and the most that the filter says their distance can be
//
// The build options are those of the files below.
#include "kernels/scorers/gpu/clblast.cl"
#include "kernels/scorers/gpu/error_bound.cl"
#include "kernels/scorers/gpu/lanes.cl"
#include "kernels/scorers/gpu/tensor.cl"
#include "kernels/scorers/gpu/tiled.cl"

#if FILTERED
kernel IN_GROUPS void bound_pairs(SCORER_PARAMETERS, global float2* bounds) {
  local Stage stage;
  local uint slots[GROUP];
  local float2 sizes[4][GROUP];
  local uint largest;
  const Operands in = OPERANDS;
  if (ME == 0) largest = 0;
  SYNC;
  const float rho = base_error(&in, &largest);
  for (uint top = begin + get_group_id(0) * GROUP; top < end; top += get_global_size(0)) {
    slots[ME] = min(top + ME, end - 1);
    SYNC;
    Tile tile;
    load_tile(&tile, &in, slots);
    for (uint r = 0; r < 4; ++r) sizes[PART][QUAD + r] = tile.sizes[r];
    SYNC;
    begin_sweep(&stage, &tile, &in, 0);
    for (uint first = 0; first < base_count; first += BLOCK) {
      score scores[4][SPAN];
      score_block(&stage, &tile, &in, first, scores);
#pragma unroll 1  // It runs once, so the time to build it matters more.
      for (uint i = 0; i < 4 * SPAN; ++i) {
        const uint slot = QUAD + i / SPAN, c = base_of(first, i % SPAN);
        if (top + slot >= end || c >= base_count) continue;
        const float2 size = size_of_row(sizes, slot);
        const ErrorBound bound = error_bound(&in, size, rho);
        const float value = scores[i / SPAN][i % SPAN];
        bounds[(top + slot) * base_count + c] =
            (float2)(lower_bound(bound, value),
                     upper_bound(bound, raised(value, size, errors_of(&in, c))));
      }
    }
    SYNC;
  }
}
#endif
