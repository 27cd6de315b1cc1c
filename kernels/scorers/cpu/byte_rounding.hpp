// The vector steps of the 8-bit quantiser. Widths are whole numbers of granules.
#pragma once

#include "kernels/scorers/cpu/byte_scorer.hpp"

namespace coexec {

/// Random signs, a Walsh-Hadamard transform of the first 2^n columns, the same for the last 2^n,
/// and the sums and differences of the two halves.
struct Rotation {
  explicit Rotation(std::size_t width);

  std::size_t width;
  std::size_t block;         ///< 2^n.
  std::vector<float> signs;  ///< For both blocks, over √block.
};

struct Rounded {
  float step = 0;
  float square = 0;  ///< The squared length of the step times the bytes,
  float error = 0;   ///< and of what that lacks.
};

template <Real T>
struct ByteRounding {
  void (*centre)(Rows<T> rows, const T* centre, T scale, std::size_t width, float* out);
  float (*square)(const float* values, std::size_t width);
  /// Overwrites `values`, which are not all zero.
  Rounded (*rotate_and_round)(const Rotation& rotation, const ByteFormat& format, float* values,
                              std::uint8_t* bytes);
};

/// Only where there is a ByteScorer.
template <Real T>
const ByteRounding<T>& byte_rounding();

}  // namespace coexec
