// Does each operation that the definition, the sums or a bound rely on, for the host to judge.
//
//   operands  [case][a, b, c, and one to take the root of]
//   results   [case][RESULTS], in the order of `Result` in arithmetic_check.cpp
//   totals    the sum of the high halves of the products of every a's and b's bits, and the last
//             of `turns` numbers in a sequence
//
// The build options are those of the files below.
#include "kernels/distance/distance.cl"
#include "kernels/exact/sums.cl"

#define RESULTS 9

#if DOUBLE
#else
#endif

kernel void operate(global const real* operands, uint count, global real* results, uint turns,
                    global long* totals) {
  OPEN_WORDS(words, totals, 1);
  for (uint i = get_global_id(0); i < count; i += get_global_size(0)) {
    global const real* own = operands + 4 * i;
    const real a = own[0], b = own[1], c = own[2];
    global real* out = results + RESULTS * i;
    out[0] = a - b;
    out[1] = a * b;
    out[2] = fmin(a, fmax(b, c));
    out[3] = fma(a, b, c);
    // A compiler has other code for vectors. Case i is in lane i % 4.
    global const real* four = operands + 16 * (i / 4);
    real lanes[4];
    vstore4(fma((real4)(four[0], four[4], four[8], four[12]),
                (real4)(four[1], four[5], four[9], four[13]),
                (real4)(four[2], four[6], four[10], four[14])),
            0, lanes);
    out[4] = lanes[i % 4];
    out[5] = careful_distance(own, operands + 4 * (i ^ 1));
    out[6] = sqrt(own[3]);
    out[7] = a / b;
    out[8] = (float)a;
    const ulong scattered = 0x9e3779b97f4a7c15UL;
    add_word(words, 0, mul_hi(bits_of(a) * scattered, bits_of(b) * scattered));
  }
  CLOSE_WORDS(words);

  uint number = 1;
  for (uint turn = 0; get_global_id(0) == 0 && turn < turns; ++turn) number = 5 * number ^ turn;
  if (get_global_id(0) == 0) totals[1] = number;
}
