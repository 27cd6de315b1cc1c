#include "kernels/common/stored_rows.hpp"

#include <bit>

#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/stored_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE float from_float16(std::uint32_t bits) {
  const std::uint32_t exponent = bits & 0x7c00;
  // The exponent's bias grows by 112, and that of infinity and NaN by as much again.
  const std::uint32_t normal =
      ((bits & 0x7fff) << 13) + (exponent == 0x7c00 ? 224U << 23 : 112U << 23);
  const float small = static_cast<float>(static_cast<std::int32_t>(bits & 0x3ff)) * 0x1p-24F;
  return std::bit_cast<float>((exponent == 0 ? std::bit_cast<std::uint32_t>(small) : normal) |
                              (bits & 0x8000) << 16);
}

void widen_values(Storage storage, const std::uint16_t* from, std::span<float> to) {
  std::size_t at = 0;
  if (storage == Storage::bfloat16) {
    for (; at < to.size(); ++at) to[at] = std::bit_cast<float>(std::uint32_t{from[at]} << 16);
  }
  // Where there is no instruction for it, Highway's conversion loses infinity and NaN.
#if HWY_TARGET <= HWY_AVX2 || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> halves;
  for (; at + hn::Lanes(d) <= to.size(); at += hn::Lanes(d)) {
    const auto* some = reinterpret_cast<const hwy::float16_t*>(from + at);
    hn::StoreU(hn::PromoteTo(d, hn::LoadU(halves, some)), d, &to[at]);
  }
#endif
  for (; at < to.size(); ++at) to[at] = from_float16(from[at]);
}

/// Some `columns` of one row.
template <class T>
void scale(const StoredRows<T>& rows, std::size_t row, Range columns, T* values) {
  if (rows.means != nullptr) {
    const double* means = rows.means + columns.begin;
    const double* scales = rows.scales + columns.begin;
    for (std::size_t j = 0; j < columns.size(); ++j)
      values[j] = static_cast<T>((values[j] - means[j]) / scales[j]);
  }
  if (rows.lengths == nullptr) return;
  const double length = rows.lengths[row];
  for (std::size_t j = 0; j < columns.size(); ++j) values[j] = static_cast<T>(values[j] / length);
}

template <class T>
void copy_narrow(const StoredRows<T>& rows, Range values, T* out) {
  const std::uint16_t* from = static_cast<const std::uint16_t*>(rows.data) + values.begin;
  if constexpr (std::same_as<T, float>) {
    widen_values(rows.storage, from, {out, values.size()});
  } else {
    std::array<float, 256> floats;
    for (std::size_t at = 0; at < values.size(); at += floats.size()) {
      const std::span some(floats.data(), std::min(floats.size(), values.size() - at));
      widen_values(rows.storage, from + at, some);
      std::ranges::copy(some, out + at);
    }
  }
  if (rows.means == nullptr && rows.lengths == nullptr) return;
  for (std::size_t row = values.begin / rows.dims; row * rows.dims < values.end; ++row) {
    const std::size_t start = row * rows.dims;
    const std::size_t first = std::max(start, values.begin);
    scale(rows, row, {first - start, std::min(rows.dims, values.end - start)},
          out + (first - values.begin));
  }
}

}  // namespace

auto widening_table() -> std::tuple<decltype(&widen_values), decltype(&copy_narrow<float>),
                                    decltype(&copy_narrow<double>)> {
  return {widen_values, copy_narrow<float>, copy_narrow<double>};
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(widening_table);

void widen(Storage storage, const std::uint16_t* from, std::span<float> to) {
  std::get<0>(HWY_DYNAMIC_DISPATCH(widening_table)())(storage, from, to);
}

template <Real T>
void StoredRows<T>::copy_values(Range values, T* out) const {
  if (!narrow()) return (void)std::copy_n(native().data + values.begin, values.size(), out);
  using Copy = void (*)(const StoredRows&, Range, T*);
  std::get<Copy>(HWY_DYNAMIC_DISPATCH(widening_table)())(*this, values, out);
}

template struct StoredRows<float>;
template struct StoredRows<double>;

}  // namespace coexec
#endif
