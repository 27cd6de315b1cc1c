// The bound on a filter's error.
//
// For a narrowed row x~ and base row c~, a score is |c~|²/2 - x~·c~, so q = |x~|² + 2 × score
// estimates d², where d = |x~ - c~|. Write n for |x~|, m for |c~|, and u for 2^-23. The bound is on
// the square root of the defined distance, times the scale:
//
//   √(q ± absolute) × (1 ± relative) ± slack
//
// The tensor scorer adds |x~|²/2 itself. In 8 bits its scores are bounds already (pack.cl), which
// leaves only the rounding here, and underflow.
//
// It has no build options of its own.
#include "kernels/scorers/gpu/narrow.cl"

#if FILTERED
// ε, for which |q - d²| ≤ ε(n + m)². In units of u(n + m)², a step of 16 columns costs:
//   18  A tensor core truncates each of 17 terms, and their sum, by up to u of the largest. That is
//       at most (n + m)²/2, and q doubles it. CLBlast's float32 sums lose less.
//    8  The two norms are float32 sums, which lose u/2 at each column.
// That is 26, under 1.7 × 16. Once in all, a score's place in its low 5 bits costs 31, and putting
// the norms and q together under 17 more. At the widest, 16,384 columns, ε is 0.0034.
#define ACCUMULATION ((1.7f * ((DIMS + 15) / 16 * 16) + 48) * 0x1p-23f)

// One row's.
typedef struct {
  float square;  // n², unless the scores hold it.
  float absolute;
  float relative;
  float slack;
} ErrorBound;

// Since m ≤ n + d, ε(n + m)² ≤ ε(6n² + 3d²): a far base row loosens no other's bound. `size` is n²,
// and the square of what narrowing moved the row. `base_error` is the largest ρ.
INLINE ErrorBound error_bound(const Operands* in, float2 size, float base_error) {
  if (BYTES) return (ErrorBound){0, 0, 0x1p-19f, 1.03f * floor_of(in->frame)};
  // What is measured in float32 errs by up to ε, under 1%. Centring rounds twice, which moves each
  // of the two points by u of its length; 4u is twice that.
  const float rho = 1.01f * base_error + 0x1p-21f;
  // The root of 1 ± 3ε is within 2ε of 1. Narrowing moves the base row by ρm ≤ ρn + ρd, and the
  // definition rounds. Each of the three is under 0.007, so their products add under 1%. The last
  // 16u cover the bound's own arithmetic: two roots of 3u, as OpenCL allows, and a few roundings.
  const float relative = 1.01f * (2 * ACCUMULATION + rho + (float)ROOT_ERROR) + 0x1p-19f;
  // What narrowing moved the row, the ρn from above, and underflow: see frame.hpp. 1% is for
  // measuring them, and 2% for the relative terms, which apply to them too.
  const float slack = 1.03f * (sqrt(size.y) + rho * sqrt(size.x) + floor_of(in->frame));
  // Rounding leaves ρ under 2^-11. A base row that is 8 times as wrong has been clamped, and then
  // nothing can be decided. The absolute term is 6εn², and over 1% more since n² is measured.
  const bool usable = rho < 0x1p-8f;
  const ErrorBound bound = {SCORER == TENSOR ? 0 : size.x, 6.1f * ACCUMULATION * size.x,
                            usable ? relative : 0, usable ? slack : INFINITY};
  return bound;
}

// The most that a score can stand for. In 8 bits, `row` and `base` are each a margin and a give.
INLINE float raised(float value, float2 row, float2 base) {
  return BYTES ? fmax(value, 0.0f) + 2 * row.x * base.x + (row.y + base.y) : value;
}
#define errors_of(in, c)                                             \
  (BYTES ? (float2)((in)->terms[padded((in)->base_count) + (c)],     \
                    (in)->terms[2 * padded((in)->base_count) + (c)]) \
         : (float2)0)

INLINE float upper_bound(ErrorBound bound, float value) {
  return sqrt(max(0.0f, bound.square + 2 * value + bound.absolute)) * (1 + bound.relative) +
         bound.slack;
}

INLINE float lower_bound(ErrorBound bound, float value) {
  return sqrt(max(0.0f, bound.square + 2 * value - bound.absolute)) * (1 - bound.relative) -
         bound.slack;
}

// The next two invert those. `reach` errs by under 4u, of which OpenCL's division has 2.5, so 16u
// cover its square and the sums that follow. Those sums also round at the size of n², by under 4u.

// A base row whose score is above this is farther than `distance`.
INLINE float score_limit(ErrorBound bound, float distance) {
  const float reach = (distance + bound.slack) / (1 - bound.relative);
  return (reach * reach * (1 + 0x1p-19f) + bound.absolute - bound.square * (1 - 0x1p-21f)) / 2;
}

// A base row whose score is not above this is no farther than `distance`.
INLINE float sure_score(ErrorBound bound, float distance) {
  const float reach = (distance - bound.slack) / (1 + bound.relative);
  if (!(reach > 0)) return -INFINITY;
  return (reach * reach * (1 - 0x1p-19f) - bound.absolute - bound.square * (1 + 0x1p-21f)) / 2;
}
#endif
