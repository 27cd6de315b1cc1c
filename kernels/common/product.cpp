#include "kernels/common/product.hpp"

#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

void multiply_matrices(Rows<float> a, Rows<float> b, float* out) {
  const hn::ScalableTag<float> d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  constexpr std::size_t height = 6;
  // So much of a strip of `b` stays in the first cache.
  constexpr std::size_t depth = 2048 / lanes;
  std::fill_n(out, a.count * b.dims, 0.0F);
  HWY_ALIGN std::array<float, 2 * lanes * depth> strip;
  for (std::size_t from = 0; from < a.dims; from += depth) {
    const std::size_t steps = std::min(depth, a.dims - from);
    for (std::size_t column = 0; column < b.dims; column += 2 * lanes) {
      for (std::size_t j = 0; j < steps; ++j)
        std::memcpy(&strip[2 * lanes * j], &b[from + j][column], 2 * lanes * sizeof(float));
      for (std::size_t first = 0; first < a.count; first += height) {
        std::array<const float*, height> rows;
        std::array<hn::Vec<decltype(d)>, 2 * height> sums;
        for (std::size_t r = 0; r < height; ++r) {
          rows[r] = &a[std::min(first + r, a.count - 1)][from];
          sums[2 * r] = sums[2 * r + 1] = hn::Zero(d);
        }
        for (std::size_t j = 0; j < steps; ++j) {
          const auto low = hn::Load(d, &strip[2 * lanes * j]);
          const auto high = hn::Load(d, &strip[2 * lanes * j + lanes]);
#pragma GCC unroll 6
          for (std::size_t r = 0; r < height; ++r) {
            const auto value = hn::Set(d, rows[r][j]);
            sums[2 * r] = hn::MulAdd(value, low, sums[2 * r]);
            sums[2 * r + 1] = hn::MulAdd(value, high, sums[2 * r + 1]);
          }
        }
#pragma GCC unroll 12
        for (std::size_t i = 0; i < sums.size(); ++i) {
          if (first + i / 2 >= a.count) continue;
          float* at = out + (first + i / 2) * b.dims + column + i % 2 * lanes;
          hn::StoreU(hn::Add(hn::LoadU(d, at), sums[i]), d, at);
        }
      }
    }
  }
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(multiply_matrices);

void multiply(Rows<float> a, Rows<float> b, float* out) {
  HWY_DYNAMIC_DISPATCH(multiply_matrices)(a, b, out);
}

}  // namespace coexec
#endif
