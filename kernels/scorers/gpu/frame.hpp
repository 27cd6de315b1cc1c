// Where a device's filter centres the data, and how it scales it: see narrow.cl.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/common/extent.hpp"

namespace coexec {

/// The centre, then the scale, then the floor. `extent` covers every row that will be scored.
template <Real T>
std::vector<T> make_frame(Rows<T> rows, const Extent<T>& extent) {
  constexpr std::size_t sample = 256;
  if (rows.count == 0) return std::vector<T>(rows.dims + 2, 1);
  const std::size_t step = (rows.count + sample - 1) / sample;
  const std::size_t taken = (rows.count + step - 1) / step;
  const double share = 1 / static_cast<double>(taken);
  std::vector<double> mean(rows.dims);
  for (std::size_t row = 0; row < rows.count; row += step) {
    for (std::size_t j = 0; j < rows.dims; ++j) mean[j] += rows[row][j] * share;
  }
  std::vector<T> frame;
  T widest = std::sqrt(std::numeric_limits<T>::min());
  for (std::size_t j = 0; j < rows.dims; ++j) {
    frame.push_back(std::clamp(static_cast<T>(mean[j]), extent.least[j], extent.greatest[j]));
    widest = std::max(widest, extent.greatest[j] - extent.least[j]);
  }
  // Rows stay below 2^10, which leaves float16 room for base rows well outside them.
  const T scale = std::ldexp(T{1}, 9 - std::ilogb(widest));
  // The floor is what underflow may move a scaled distance, in each column. narrow() makes values
  // below 2^-14 zero, in each of two points. The definition loses up to half the least denormal of
  // the square, and this is over twice the root of that.
  const T underflow = 2 * std::sqrt(std::numeric_limits<T>::denorm_min()) * scale;
  frame.push_back(scale);
  frame.push_back(std::sqrt(static_cast<T>(rows.dims)) * (T(0x1p-13) + underflow));
  return frame;
}

}  // namespace coexec
