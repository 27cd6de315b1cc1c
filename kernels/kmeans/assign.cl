// The kernels of Lloyd's algorithm. The scorer's base rows are the centroids.
//
//   labels   for each row. They stay on the device, and hold nothing while the pass is `cold`
//   bounds   for each row, and `drift` for each centroid: Hamerly's (2010), as in hamerly.hpp.
//            Null to keep none
//   changes  for each cluster, what this pass adds to its sums: see cluster_sums.cl
//
// The build options are those of the files below.
#include "kernels/kmeans/assign_groups.cl"
#include "kernels/kmeans/assign_lanes.cl"
#include "kernels/kmeans/assign_narrow.cl"
#include "kernels/kmeans/update.cl"

#if SCORER != TENSOR
// Labels each row, and moves those whose label changed between the clusters' sums.
kernel IN_GROUPS void assign(SCORER_PARAMETERS, int base_may_underflow, int cold,
                             global int* labels, global const real* weights, uint bits,
                             uint weight_at, uint rows_at, global const int* units,
                             global long* changes, global real* bounds, global const real* drift) {
  local Shared shared;
  OPEN_WORDS(words, changes, (ulong)base_count * (rows_at + 1));
  const Arguments args = {.in = OPERANDS,
                          .base_may_underflow = base_may_underflow,
                          .cold = cold,
                          .labels = labels,
                          .summing = true,
                          .weights = weights,
                          .layout = {bits, RECIPROCAL(max(bits, 1u)), weight_at, rows_at, units},
                          .bounds = bounds,
                          .drift = drift};
  label_rows(&shared, &args, words);
  CLOSE_WORDS(words);
}

// Gives the host each row's label and its distance to that centroid. It searches only if `cold`.
kernel IN_GROUPS void measure(SCORER_PARAMETERS, int base_may_underflow, int cold,
                              global int* labels, global int* labels_out, global real* distances) {
  local Shared shared;
  Arguments args = {.in = OPERANDS,
                    .base_may_underflow = base_may_underflow,
                    .cold = true,
                    .labels = labels,
                    .labels_out = labels_out,
                    .distances = distances};
  if (!cold) write_distances(&args);
  if (!cold) args.in.end = begin;
  const Words none = {0, 0, 0};
  label_rows(&shared, &args, none);
}
#endif
