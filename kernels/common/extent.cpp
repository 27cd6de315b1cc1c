#include "kernels/common/extent.hpp"

#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/common/extent.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The rows are one long run of values, in which the columns repeat every `period` of them: a whole
// number of vectors, however few the columns.
template <class T>
void scan(Rows<T> rows, Extent<T>& extent) {
  const hn::ScalableTag<T> d;
  constexpr std::size_t depth = 4;
  const std::size_t period = std::lcm(rows.dims, hn::Lanes(d));
  const std::span values = rows.values();
  const auto include = [&](std::size_t column, T least, T greatest, T finest) {
    extent.least[column] = std::min(extent.least[column], least);
    extent.greatest[column] = std::max(extent.greatest[column], greatest);
    if (finest > 0) extent.finest[column] = std::min(extent.finest[column], finest);
  };

  std::size_t done = 0;
  if (values.size() >= depth * period) {
    Extent<T> lanes(period);
    const auto infinity = hn::Set(d, std::numeric_limits<T>::infinity());
    auto all_finite = hn::Eq(infinity, infinity);
    for (; done + depth * period <= values.size(); done += depth * period) {
      for (std::size_t at = 0; at < period; at += hn::Lanes(d)) {
        auto least = hn::LoadU(d, &lanes.least[at]);
        auto greatest = hn::LoadU(d, &lanes.greatest[at]);
        auto finest = hn::LoadU(d, &lanes.finest[at]);
        for (std::size_t level = 0; level < depth; ++level) {
          const T* source = &values[done + level * period + at];
          hwy::Prefetch(source + depth * period);
          const auto x = hn::LoadU(d, source);
          const auto size = hn::Abs(x);
          least = hn::Min(least, x);
          greatest = hn::Max(greatest, x);
          finest = hn::Min(finest, hn::IfThenElse(hn::Eq(size, hn::Zero(d)), infinity, size));
          all_finite = hn::And(all_finite, hn::Lt(size, infinity));
        }
        hn::StoreU(least, d, &lanes.least[at]);
        hn::StoreU(greatest, d, &lanes.greatest[at]);
        hn::StoreU(finest, d, &lanes.finest[at]);
      }
    }
    extent.finite = extent.finite && hn::AllTrue(d, all_finite);
    for (std::size_t at = 0; at < period; ++at) {
      include(at % rows.dims, lanes.least[at], lanes.greatest[at], lanes.finest[at]);
    }
  }
  for (std::size_t row = done / rows.dims; row < rows.count; ++row) {
    for (std::size_t column = 0; column < rows.dims; ++column) {
      const T x = rows[row][column];
      include(column, x, x, std::abs(x));
      extent.finite = extent.finite && std::isfinite(x);
    }
  }
}

}  // namespace

void scan_f32(Rows<float> rows, Extent<float>& extent) { scan(rows, extent); }
void scan_f64(Rows<double> rows, Extent<double>& extent) { scan(rows, extent); }

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(scan_f32);
HWY_EXPORT(scan_f64);

template <Real T>
Extent<T>::Extent(std::size_t dims)
    : least(dims, std::numeric_limits<T>::infinity()),
      greatest(dims, -std::numeric_limits<T>::infinity()),
      finest(least) {}

template <Real T>
void Extent<T>::include(Rows<T> rows) {
  if constexpr (std::same_as<T, float>) {
    HWY_DYNAMIC_DISPATCH(scan_f32)(rows, *this);
  } else {
    HWY_DYNAMIC_DISPATCH(scan_f64)(rows, *this);
  }
}

template <Real T>
void Extent<T>::include(const Extent& other) {
  for (std::size_t column = 0; column < least.size(); ++column) {
    least[column] = std::min(least[column], other.least[column]);
    greatest[column] = std::max(greatest[column], other.greatest[column]);
    finest[column] = std::min(finest[column], other.finest[column]);
  }
  finite = finite && other.finite;
}

template struct Extent<float>;
template struct Extent<double>;

}  // namespace coexec
#endif
