// What the filters have in common.
//
// A point x becomes x~ = (x - centre) × scale: in float32 for CLBlast, and in float16 or 8 bits for
// the tensor scorer. Base rows are narrowed once for each launch, into:
//
//   panel  the negated base rows
//   terms  [ |c~|²/2 of each, padded | ρ of each: what narrowing moved it, over |c~| ]
//
// It has no build options of its own.
#include "kernels/scorers/gpu/operands.cl"

#if FILTERED
// The frame is the centre, then these.
#define scale_of(frame) ((frame)[DIMS])
#define floor_of(frame) ((float)(frame)[DIMS + 1])
// Base rows are padded to a multiple of this, with scores that never win.
#define PADDING 128
#define padded(count) (((count) + PADDING - 1) / PADDING * PADDING)
// Clamped values keep every real score below 1e15.
#define NO_SCORE 1e30f

// Adds the squares of the result and of its error to `size`. Float16 is normal from 2^-14 to 65504,
// so nothing that follows is denormal or infinite. It lacks float32's last 13 bits.
INLINE float narrow(global const real* frame, global const real* point, uint j, float2* size) {
  if (j >= DIMS) return 0;
  const float exact = (float)((point[j] - frame[j]) * scale_of(frame));
  if (fabs(exact) < 0x1p-14f) return 0;
  float value = clamp(exact, -60000.0f, 60000.0f);
  if (SCORER == TENSOR) value = as_float((as_uint(value) + 0x1000) & ~0x1fffu);
  *size += (float2)(value * value, (exact - value) * (exact - value));
  return value;
}

// Of a value from narrow(). The exponents' biases differ by 112.
INLINE uint half_bits(float value) {
  const uint bits = as_uint(value);
  return value == 0 ? 0 : (bits >> 16 & 0x8000) | (((bits & 0x7fffffff) >> 13) - (112 << 10));
}

#define rho_of(size) ((size).x > 0 ? sqrt((size).y / (size).x) : 0)

// The largest of the base rows' terms number `which`. `shared` must be zero, and a barrier have
// passed since.
INLINE float largest_term(const Operands* in, uint which, local uint* shared) {
  uint most = 0;
  for (uint c = ME; c < in->base_count; c += GROUP)
    most = max(most, as_uint(in->terms[which * padded(in->base_count) + c]));
  atomic_max(shared, most);
  SYNC;
  return as_float(*shared);
}
#define base_error(in, shared) largest_term(in, 1, shared)

// What narrow() has added up for a row, of which each part of a quad has some columns.
#define size_of_row(sizes, slot) (sizes[0][slot] + sizes[1][slot] + sizes[2][slot] + sizes[3][slot])
#endif
