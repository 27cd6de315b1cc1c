// The float32 means that float64 arithmetic can prove to be rounded rightly, on vectors.
#include "kernels/common/simd.hpp"
#include "kernels/exact/cluster_sums.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/exact/quick_means.cpp"
#include <hwy/foreach_target.h>

#include "kernels/common/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {

// The mean of a few rows often lies on a midpoint between two floats, where no estimate decides.
// But then the sum is mostly exact in float64, and rounding its quotient twice does no harm. A
// midpoint has 25 bits, so its product with a short weight is a float64 too. A sum that is not that
// product differs from it by at least 2^-53 of itself, which is more than the division rounds away.
std::size_t vector_means(const SumLayout& layout, const Word* cluster, const MeanDivisor& divisor,
                         std::size_t column, float* centroid) {
  const hn::ScalableTag<double> d;
  const hn::RebindToSigned<decltype(d)> di;
  const hn::Rebind<std::int32_t, decltype(d)> d32;
  const hn::Rebind<float, decltype(d)> df;
  const std::size_t dims = layout.dims;
  const auto radix = hn::Set(d, static_cast<double>(Word{1} << layout.bits));
  const auto bias = hn::Set(di, 1023 - layout.units.back());
  const auto exact_below = hn::Set(d, divisor.is_short ? 0x1p53 : 0);
  for (; column + hn::Lanes(d) <= dims; column += hn::Lanes(d)) {
    const Word* words = cluster + (layout.limbs - 1) * dims + column;
    auto sum = hn::ConvertTo(d, hn::LoadU(di, words));
    auto exact = hn::Lt(hn::Abs(sum), exact_below);
    while (words != cluster + column) {
      const auto high = hn::Mul(sum, radix);
      const auto low = hn::ConvertTo(d, hn::LoadU(di, words -= dims));
      sum = hn::Add(high, low);
      exact = hn::And(exact, hn::Eq(hn::Sub(sum, high), low));
    }
    const auto exponent = hn::Add(hn::PromoteTo(di, hn::LoadU(d32, &layout.units[column])), bias);
    const auto mean = hn::Mul(hn::Div(sum, hn::Set(d, divisor.weight)),
                              hn::BitCast(d, hn::ShiftLeft<52>(exponent)));
    const auto error = hn::IfThenZeroElse(exact, hn::Mul(mean, hn::Set(d, divisor.relative_error)));
    const auto rounded = hn::DemoteTo(df, hn::Sub(mean, error));
    if (!hn::AllTrue(df, hn::Eq(rounded, hn::DemoteTo(df, hn::Add(mean, error))))) break;
    hn::StoreU(rounded, df, centroid + column);
  }
  return column;
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(vector_means);

std::size_t quick_means(const SumLayout& layout, const Word* cluster, const MeanDivisor& divisor,
                        std::size_t column, float* centroid) {
  return HWY_DYNAMIC_DISPATCH(vector_means)(layout, cluster, divisor, column, centroid);
}

}  // namespace coexec
#endif
