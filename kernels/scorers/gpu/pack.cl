// Makes the narrow copy, and the panel.
//
// The 8-bit quantiser is that of kernels/scorers/cpu/byte_quantiser.cpp, which derives its bound:
// centre, rotate, round with a step for each row, and measure what that lost.
//
// It has no build options of its own.
#include "kernels/scorers/gpu/copy.cl"

#if SCORER == TENSOR
#if BYTES
#define WIDTH (4 * WORDS)
// The work-items that share a row.
#define PACKERS 32
// The largest power of two in WIDTH.
#define ROTATED (1u << (31 - clz((uint)WIDTH)))
// About what rounding moves a row, as a part of its length.
#define ETA 0.008f
#define BYTE_ERROR ((4 * WIDTH + 256) * 0x1p-24f)
// Between these squared lengths no product of terms overflows, and none that matters is flushed. A
// shorter row counts as zero, which moves it by far less than the frame's floor.
#define LONGEST 0x1p80f
#define SHORTEST 0x1p-60f

// The sums of the first two, and the largest of the third.
INLINE float4 combine(local float4* parts, float4 mine) {
  parts[ME] = mine;
  SYNC;
  float4 all = 0;
  for (uint i = 0; i < PACKERS; ++i)
    all = (float4)(all.xy + parts[i].xy, fmax(all.zw, parts[i].zw));
  SYNC;
  return all;
}

// Random signs, and a Walsh-Hadamard transform.
INLINE void hadamard(local float* values, uint salt) {
  const int steps = 31 - clz(ROTATED);
  const float size = ldexp(steps % 2 ? M_SQRT1_2_F : 1.0f, -(steps / 2));
  for (uint j = ME; j < ROTATED; j += PACKERS) {
    const uint mixed = (j + salt) * 0x9e3779b1u;
    values[j] *= (mixed ^ mixed >> 15) * 0x85ebca6bu >> 31 ? -size : size;
  }
  SYNC;
#pragma unroll 1
  for (uint apart = 1; apart < ROTATED; apart *= 2) {
    for (uint i = ME; i < ROTATED / 2; i += PACKERS) {
      const uint j = 2 * i - (i & (apart - 1));
      const float a = values[j], b = values[j + apart];
      values[j] = a + b, values[j + apart] = a - b;
    }
    SYNC;
  }
}

INLINE void rotate_row(local float* values) {
  hadamard(values, 1);
  if (WIDTH & (WIDTH - 1)) {
    hadamard(values + (WIDTH - ROTATED), WIDTH);
    for (uint j = ME; j < WIDTH / 2; j += PACKERS) {
      const float a = values[j], b = values[j + WIDTH / 2];
      values[j] = (a + b) * M_SQRT1_2_F, values[j + WIDTH / 2] = (a - b) * M_SQRT1_2_F;
    }
    SYNC;
  }
}

INLINE void pack_point(local float* values, local float4* parts, global const real* frame,
                       global const real* row, Packing to, uint point) {
  float4 sizes = 0;
  for (uint j = ME; j < WIDTH; j += PACKERS) {
    values[j] = j < DIMS ? (float)((row[j] - frame[j]) * scale_of(frame)) : 0;
    sizes.x += values[j] * values[j];
  }
  SYNC;
  rotate_row(values);
  for (uint j = ME; j < WIDTH; j += PACKERS) sizes.z = fmax(sizes.z, fabs(values[j]));
  sizes = combine(parts, sizes);
  const bool too_long = !(sizes.x <= LONGEST), rounded = !too_long && sizes.x >= SHORTEST;
  const float step = rounded ? sizes.z / 127 : 0, inverse = rounded ? 1 / step : 0;

  float4 kept = 0;  // The squares of the bytes, and of what they lack.
  for (uint word = ME; word < WORDS; word += PACKERS) {
    const float4 exact = rounded ? vload4(word, values) : 0;
    const float4 whole = clamp(rint(exact * inverse), -127.0f, 127.0f);
    const float4 lost = fma(-whole, step, exact), squares = whole * whole, errors = lost * lost;
    kept.x += squares.x + squares.y + squares.z + squares.w;
    kept.y += errors.x + errors.y + errors.z + errors.w;
    store_word(to, point, word, as_uint(convert_char4(to.panel ? -whole : whole)));
  }
  kept = combine(parts, kept);
  const float margin = sqrt(kept.y * (1 / ETA + 1) + ETA * kept.x * step * step);
  const float square = rounded ? sizes.x / 2 : 0, slack = BYTE_ERROR * square;
  if (ME == 0) {
    store_terms(to, point, margin * (1 + BYTE_ERROR), too_long ? INFINITY : 2 * slack,
                too_long ? -1024 * LONGEST : square - slack, step);
  }
}
#else
INLINE void pack_point(global const real* frame, global const real* row, Packing to, uint point) {
  const uint sign = to.panel ? 0x80008000 : 0;
  float2 size = 0;
#pragma unroll 8
  for (uint word = 0; word < WORDS; ++word) {
    const uint low = half_bits(narrow(frame, row, 2 * word, &size));
    const uint high = half_bits(narrow(frame, row, 2 * word + 1, &size));
    store_word(to, point, word, (low | high << 16) ^ sign);
  }
  store_terms(to, point, to.panel ? rho_of(size) : size.x, size.y, size.x / 2, 1);
}
#endif

// A group of PACKERS to a row for 8 bits, and otherwise a work-item.
kernel void pack(global const real* points, uint skip, uint count, global const real* frame,
                 int panel, uint at, global uint* words, global float* terms) {
  const Packing to = {words, terms, count, at, panel};
  const uint end = panel ? padded(count) : count;
#define ROW_OF(point) (points + (size_t)(skip + min(point, count - 1)) * DIMS)
#if BYTES
  local float values[WIDTH];
  local float4 parts[PACKERS];
  for (uint point = get_group_id(0); point < end; point += get_num_groups(0))
    pack_point(values, parts, frame, ROW_OF(point), to, point);
#else
  for (uint point = get_global_id(0); point < end; point += get_global_size(0))
    pack_point(frame, ROW_OF(point), to, point);
#endif
}
#endif
