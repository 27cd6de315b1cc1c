#include "kernels/text/decimals.hpp"

#include <bit>

#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/text/decimals.cpp"
#include <hwy/foreach_target.h>

#include "kernels/common/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR
DecimalRun vector_decimals(std::string_view /*row*/, const DecimalFormat& /*format*/,
                           std::span<double> /*values*/, std::byte* /*marks*/) {
  return {};
}
#else
namespace {

constexpr std::size_t width = 16;
using Bytes = hn::FixedTag<std::uint8_t, width>;

HWY_INLINE std::uint32_t bits_of(hn::Mask<Bytes> mask) {
  std::array<std::uint8_t, 8> bits{};
  hn::StoreMaskBits(Bytes(), mask, bits.data());
  return bits[0] | bits[1] << 8;
}

/// The number that these digits spell. Neighbours are joined in twos, fours and eights.
HWY_INLINE std::int64_t join(hn::Vec<Bytes> digits) {
  const hn::Repartition<std::uint16_t, Bytes> d16;
  const hn::Repartition<std::uint32_t, Bytes> d32;
  const hn::Repartition<std::uint64_t, Bytes> d64;
  const auto twos = hn::ShiftRight<8>(hn::Mul(hn::BitCast(d16, digits), hn::Set(d16, 10 << 8 | 1)));
  const auto fours =
      hn::ShiftRight<16>(hn::Mul(hn::BitCast(d32, twos), hn::Set(d32, 100 << 16 | 1)));
  const auto eights = hn::Add(hn::MulEven(fours, hn::Set(d32, 10'000)),
                              hn::ShiftRight<32>(hn::BitCast(d64, fours)));
  return static_cast<std::int64_t>(hn::GetLane(eights) * 100'000'000 + hn::ExtractLane(eights, 1));
}

}  // namespace

// With its point taken out, a 0 for its sign and zeros after it, a field is an integer of 16
// digits. That is even and under 2^54, so it is a float64, as 10^16 is. Their quotient is rounded
// once.
DecimalRun vector_decimals(std::string_view row, const DecimalFormat& format,
                           std::span<double> values, std::byte* marks) {
  static constexpr std::array<double, width> scales{1e16, 1e15, 1e14, 1e13, 1e12, 1e11, 1e10, 1e9,
                                                    1e8,  1e7,  1e6,  1e5,  1e4,  1e3,  1e2,  1e1};
  const Bytes d;
  const auto* text = reinterpret_cast<const std::uint8_t*>(row.data());
  const auto readable = static_cast<std::size_t>(format.limit - row.data());
  const char delimiter = format.delimiter;
  const std::uint32_t may_point = format.points ? ~0U : 0;
  DecimalRun run;
  for (std::size_t at = 0; run.count < values.size(); at = run.length + 1) {
    while (at < row.size() && text[at] == ' ') ++at;
    if (at >= row.size() || at + width >= readable) break;
    const auto field = hn::LoadU(d, text + at);
    const auto where = [&](char c) HWY_ATTR { return bits_of(hn::Eq(field, hn::Set(d, c))); };
    const int length = std::countr_zero(where(delimiter) | 1U << std::min(row.size() - at, width));
    const std::uint32_t all = (1U << length) - 1;
    const std::uint32_t others =
        all & bits_of(hn::Gt(hn::Sub(field, hn::Set(d, '0')), hn::Set(d, 9)));
    const std::uint32_t point = all & may_point & where('.');
    const std::uint32_t minus = text[at] == '-' ? 1 : 0;
    if (length == width || others != (point | minus) || others == all || (point & (point - 1)) != 0)
      break;

    const int mark = std::countr_zero(point | 1U << length);
    const auto digits =
        hn::IfThenElse(hn::FirstN(d, mark), field,
                       hn::IfThenElseZero(hn::FirstN(d, length - 1), hn::LoadU(d, text + at + 1)));
    const double size =
        static_cast<double>(join(hn::SaturatedSub(digits, hn::Set(d, '0')))) / scales[mark];
    values[run.count] =
        std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) | std::uint64_t{minus} << 63);
    marks[run.count++] = std::byte{point != 0};
    run.length = at + length;
  }
  return run;
}
#endif

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(vector_decimals);

DecimalRun read_decimals(std::string_view row, const DecimalFormat& format,
                         std::span<double> values, std::byte* marks) {
  return HWY_DYNAMIC_DISPATCH(vector_decimals)(row, format, values, marks);
}

}  // namespace coexec
#endif
