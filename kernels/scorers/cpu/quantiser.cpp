#include "kernels/scorers/cpu/quantiser.hpp"

#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scorers/cpu/quantiser.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Rounds one vector of a row. Returns its squares, added to `squares`.
template <class D, class T>
HWY_INLINE hn::Vec<D> round_part(D d, const T* row, const T* centre, T scale, std::int16_t* out,
                                 hn::Vec<D> squares) {
  const hn::Rebind<std::int32_t, D> d32;
  const hn::Rebind<std::int16_t, D> d16;
  const auto x = hn::Mul(hn::Sub(hn::LoadU(d, row), hn::LoadU(d, centre)), hn::Set(d, scale));
  if constexpr (std::same_as<T, float>) {
    hn::StoreU(hn::DemoteTo(d16, hn::NearestInt(x)), d16, out);
  } else {
    hn::StoreU(hn::DemoteTo(d16, hn::DemoteTo(d32, hn::Round(x))), d16, out);
  }
  return hn::MulAdd(x, x, squares);
}

template <class D, class T>
HWY_INLINE void round_rows(D d, Rows<T> rows, const T* centre, T scale, T radius,
                           QuantisedWord* words, std::vector<std::uint32_t>& out_of_range) {
  const std::size_t dims = rows.dims;
  const std::size_t lanes = hn::Lanes(d);
  if constexpr (hn::MaxLanes(D()) > 1) {
    if (dims < lanes)
      return round_rows(hn::Half<D>(), rows, centre, scale, radius, words, out_of_range);
  }
  // The last vector overlaps the one before, so its first lanes have been counted.
  const auto counted = hn::FirstN(d, (lanes - dims % lanes) % lanes);
  const std::size_t last = dims - lanes;
  const std::size_t row_words = (dims + 1) / 2;
  constexpr std::size_t ahead = 2048 / sizeof(T);
  for (std::size_t i = 0; i < rows.count; ++i, words += row_words) {
    const T* row = rows[i].data();
    auto* out = reinterpret_cast<std::int16_t*>(words);
    std::memset(words + row_words - 1, 0, sizeof(QuantisedWord));
    auto squares = hn::IfThenZeroElse(
        counted, round_part(d, row + last, centre + last, scale, out + last, hn::Zero(d)));
    for (std::size_t j = 0; j < last; j += lanes) {
      hwy::Prefetch(row + j + ahead);
      squares = round_part(d, row + j, centre + j, scale, out + j, squares);
    }
    if (hn::GetLane(hn::SumOfLanes(d, squares)) <= radius * radius) continue;
    std::memset(words, 0, row_words * sizeof(QuantisedWord));
    out_of_range.push_back(static_cast<std::uint32_t>(i));
  }
}

}  // namespace

void round_f32(Rows<float> rows, const float* centre, float scale, float radius,
               QuantisedWord* words, std::vector<std::uint32_t>& out_of_range) {
  round_rows(hn::ScalableTag<float>(), rows, centre, scale, radius, words, out_of_range);
}

void round_f64(Rows<double> rows, const double* centre, double scale, double radius,
               QuantisedWord* words, std::vector<std::uint32_t>& out_of_range) {
  round_rows(hn::ScalableTag<double>(), rows, centre, scale, radius, words, out_of_range);
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(round_f32);
HWY_EXPORT(round_f64);

namespace {

constexpr double reach = quantiser_reach;
constexpr std::size_t widest = 32768;

}  // namespace

// The slack, in steps, for d columns and T's unit roundoff u:
//  - Rounding moves the row and the base row by at most √d / 2 each.
//  - Centring and scaling err by 2u of each coordinate, and a position is kept in float32: under
//    0.02 in all at this reach.
//  - The definition's d + 2 roundings make its square root err by at most (d + 2)u / 2 of a
//    distance, to first order, and no distance exceeds twice the reach. For d up to `widest` the
//    higher orders add less than 1%.
//  - Each of its d steps can lose a denormal's spacing to underflow.
//  - Bounds take their square roots in float32, which errs by under 0.02.
// The last 0.1 is for the two terms of 0.02.
template <Real T>
std::optional<Quantiser<T>> Quantiser<T>::fit(const Bulk<T>& bulk) {
  if (bulk.centre.size() > widest) return std::nullopt;
  Quantiser quantiser;
  quantiser.centre_ = bulk.centre;
  const auto dims = static_cast<double>(bulk.centre.size());
  const double drift = 1.01 * (dims + 2) * std::numeric_limits<T>::epsilon() / 2 * reach;
  // Rounding moves a row outwards by up to √d / 2. The test for its range sums in T too, and errs
  // as the definition does. The last step keeps the rows' ball inside the base rows', in place().
  const double radius = reach - std::sqrt(dims) / 2 - drift - 1;
  const double scale = radius / bulk.radius;
  if (!(scale > std::numeric_limits<T>::min() && scale < std::numeric_limits<T>::max())) {
    return std::nullopt;
  }
  const double underflow = std::sqrt(dims * std::numeric_limits<T>::denorm_min()) * scale;
  const double slack = std::sqrt(dims) + drift + 1.01 * underflow + 0.1;
  if (!(slack < reach / 64)) return std::nullopt;
  quantiser.radius_ = static_cast<T>(radius);
  quantiser.scale_ = static_cast<T>(scale);
  quantiser.slack_ = static_cast<float>(slack);
  return quantiser;
}

template <Real T>
void Quantiser<T>::pack(Rows<T> rows, QuantisedWord* words,
                        std::vector<std::uint32_t>& out_of_range) const {
  if constexpr (std::same_as<T, float>) {
    HWY_DYNAMIC_DISPATCH(round_f32)(rows, centre_.data(), scale_, radius_, words, out_of_range);
  } else {
    HWY_DYNAMIC_DISPATCH(round_f64)(rows, centre_.data(), scale_, radius_, words, out_of_range);
  }
}

template <Real T>
bool Quantiser<T>::place(std::span<const T> base_row, std::span<float> position) const {
  const double squares =
      std::transform_reduce(base_row.begin(), base_row.end(), centre_.begin(), 0.0, std::plus(),
                            [](double x, double c) { return (x - c) * (x - c); });
  // The ball is a little wider than the rows', since their test may have erred. Half a step covers
  // keeping the position in float32.
  const double rim = reach - std::sqrt(static_cast<double>(centre_.size())) / 2 - 0.5;
  const double scale = std::min<double>(scale_, rim / std::sqrt(squares));
  for (std::size_t j = 0; j < centre_.size(); ++j) {
    position[j] = static_cast<float>((static_cast<double>(base_row[j]) - centre_[j]) * scale);
  }
  return scale < scale_;
}

template class Quantiser<float>;
template class Quantiser<double>;

}  // namespace coexec
#endif
