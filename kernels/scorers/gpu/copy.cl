// The narrow copy that the tensor scorer reads: 8 bits or float16, in steps of 32 bytes.
//
//   copy        [row][word]
//   copy_terms  [row], a float4: two numbers for the error bound, half its square, and its step
//   panel       the negated base rows, as a warp loads them: [block][step][16 base rows][lane]
//   terms       [one of the four below][base row], padded
//
// The order of the columns does not matter, as long as both sides have the same. So of each two
// steps, a work-item takes four adjacent words of a row.
//
//   BYTES  1 for 8 bits
//   STEPS  in a row, which is padded with zeros
#include "kernels/scorers/gpu/narrow.cl"

#if SCORER == TENSOR
#define WORDS (8 * STEPS)
#define SQUARES 0
#define ERRORS 1  // ρ for float16, and the margin for 8 bits.
#define GIVES 2
#define SCALES 3
#define terms_of(in, which) ((in)->terms + (which)*padded((in)->base_count))

// The rows from `skip` on become rows `at` onwards of a copy, or else a panel.
typedef struct {
  global uint* words;
  global float* terms;
  uint count;
  uint at;
  bool panel;
} Packing;

INLINE void store_word(Packing to, uint point, uint word, uint value) {
  const bool paired = word < WORDS / 16 * 16;
  const uint step = paired ? word / 16 * 2 + word / 2 % 2 : word / 8;
  const uint part = paired ? word / 4 % 4 : word / 2 % 4;
  const size_t sixteen = ((size_t)point / BLOCK * STEPS + step) * (SPAN / 4) + point % BLOCK / 16;
  const size_t in_panel = (sixteen * 32 + point % 8 * 4 + part) * 4 + point / 8 % 2 * 2 + word % 2;
  to.words[to.panel ? in_panel : (size_t)(to.at + point) * WORDS + word] = value;
}

// Padding repeats the last base row, with a score that never wins.
INLINE void store_terms(Packing to, uint point, float error, float give, float square, float step) {
  if (!to.panel) {
    vstore4((float4)(error, give, square, step), to.at + point, to.terms);
    return;
  }
  const size_t apart = padded(to.count);
  to.terms[SQUARES * apart + point] = point < to.count ? square : NO_SCORE;
  to.terms[ERRORS * apart + point] = error;
  to.terms[GIVES * apart + point] = give;
  to.terms[SCALES * apart + point] = step;
}
#endif
