// What the two filters share: the narrow copy of the data, and the bound on their error.
//
// A point x becomes x~ = (x - centre) × scale, narrowed to float16 or float32. A score is
// |c~|²/2 - x~·c~, so q = |x~|² + 2 × score estimates d², where d = |x~ - c~|. With n = |x~|:
//
//  1. Accumulation. A tensor core truncates each of the 17 terms of a step, and their sum, by up to
//     2^-23 of the largest; float32 sums lose less. The norms are float32 sums too, and a score's
//     low 5 bits may be overwritten. So |q - d²| ≤ ε(n + |c~|)², with ε as below. Since
//     |c~| ≤ n + d, that is at most ε(6n² + 3d²): a far centroid loosens no other's bound.
//  2. Narrowing. What it moves a row is measured. It moves a centroid by at most ρ|c~|, where ρ is
//     measured too. Centring adds two roundings to both.
//  3. Underflow. Scaled values below 2^-14 are made zero, so nothing later is denormal. The frame's
//     `floor` covers that, and what the definition itself loses to underflow.
//  4. The definition's roundings, ROOT_ERROR of a distance.
//
// The 1% and the last 2^-19 cover the cross terms and the arithmetic of the bound itself.

// Of the square root of the definition, relative to the true distance.
#define ROOT_ERROR ((DIMS + 2) * (REAL_EPSILON / 4))

#if FILTERED
#define STEPS ((DIMS + 15) / 16)
#define ACCUMULATION ((1.7f * 16 * STEPS + 48) * 0x1p-23f)
// The frame is the centre, then these.
#define scale_of(frame) ((frame)[DIMS])
#define floor_of(frame) ((float)(frame)[DIMS + 1])
// Centroids are padded to a multiple of this, with scores that never win.
#define PADDING 128
#define padded(k) (((k) + PADDING - 1) / PADDING * PADDING)
#define NO_SCORE 1e30f

// Adds the squares of the result and of its error to `size`.
INLINE float narrow(global const real* frame, global const real* point, uint j, float2* size) {
  if (j >= DIMS) return 0;
  const float exact = (float)((point[j] - frame[j]) * scale_of(frame));
  if (fabs(exact) < 0x1p-14f) return 0;
  float value = clamp(exact, -60000.0f, 60000.0f);
  if (SCORER == TENSOR) value = as_float((as_uint(value) + 0x1000) & ~0x1fffu);
  *size += (float2)(value * value, (exact - value) * (exact - value));
  return value;
}

// Of a value from narrow().
INLINE uint half_bits(float value) {
  const uint bits = as_uint(value);
  return value == 0 ? 0 : (bits >> 16 & 0x8000) | (((bits & 0x7fffffff) >> 13) - (112 << 10));
}

// Writes the negated centroids, and in `terms` their |c~|²/2 and then their ρ. For tensor cores the
// panel is in the order in which a warp's lanes load it.
kernel void pack_centroids(global const real* centroids, uint skip, uint k,
                           global const real* frame, global float* panel, global float* terms) {
  for (uint c = get_global_id(0); c < padded(k); c += get_global_size(0)) {
    global const real* centroid = centroids + (size_t)(skip + min(c, k - 1)) * DIMS;
    float2 size = 0;
    for (uint j = 0; j < 16 * STEPS; ++j) {
      const float value = -narrow(frame, centroid, j, &size);
#if SCORER == TENSOR
      const size_t fragment = ((size_t)c / 16 * STEPS + j / 16) * 32 + c % 8 * 4 + j % 16 / 4;
      ((global ushort*)panel)[8 * fragment + c / 8 % 2 * 4 + j % 4] = half_bits(value);
#else
      if (j < DIMS) panel[(size_t)c * DIMS + j] = value;
#endif
    }
    terms[c] = c < k ? size.x / 2 : NO_SCORE;
    terms[padded(k) + c] = size.x > 0 ? sqrt(size.y / size.x) : 0;
  }
}

// The largest ρ. `shared` must be zero, and a barrier have passed since.
INLINE float centroid_error(const Operands* in, local uint* shared) {
  uint most = 0;
  for (uint c = ME; c < in->k; c += GROUP) most = max(most, as_uint(in->terms[padded(in->k) + c]));
  atomic_max(shared, most);
  SYNC;
  return as_float(*shared);
}

// One row's bound. Distances are the square roots of the defined ones, times the scale.
typedef struct {
  float square;
  float blur;
  float gain;
  float slack;
} Doubt;

INLINE Doubt doubt_of(const Operands* in, float2 size, float centroid_error) {
  const float rho = 1.01f * centroid_error + 0x1p-21f;
  const float gain = 1.01f * (2 * ACCUMULATION + rho + (float)ROOT_ERROR) + 0x1p-19f;
  const float slack = 1.03f * (sqrt(size.y) + rho * sqrt(size.x) + floor_of(in->frame));
  // Only a centroid that has been clamped is so wrong, and then nothing can be decided.
  const bool usable = rho < 0x1p-8f;
  const Doubt doubt = {size.x, 6.1f * ACCUMULATION * size.x, usable ? gain : 0,
                       usable ? slack : INFINITY};
  return doubt;
}

INLINE float upper_bound(Doubt doubt, float value) {
  return sqrt(max(0.0f, doubt.square + 2 * value + doubt.blur)) * (1 + doubt.gain) + doubt.slack;
}

INLINE float lower_bound(Doubt doubt, float value) {
  return sqrt(max(0.0f, doubt.square + 2 * value - doubt.blur)) * (1 - doubt.gain) - doubt.slack;
}

// A centroid whose score is above this is farther than `distance`.
INLINE float score_limit(Doubt doubt, float distance) {
  const float reach = (distance + doubt.slack) / (1 - doubt.gain);
  return (reach * reach * (1 + 0x1p-19f) + doubt.blur - doubt.square * (1 - 0x1p-21f)) / 2;
}

// A centroid whose score is not above this is no farther than `distance`.
INLINE float sure_score(Doubt doubt, float distance) {
  const float reach = (distance - doubt.slack) / (1 + doubt.gain);
  if (!(reach > 0)) return -INFINITY;
  return (reach * reach * (1 - 0x1p-19f) - doubt.blur - doubt.square * (1 + 0x1p-21f)) / 2;
}
#endif
