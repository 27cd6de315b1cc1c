#include "kernels/scorers/cpu/byte_quantiser.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/common/product.hpp"
#include "kernels/common/simd.hpp"

namespace coexec {
namespace {

constexpr double roundoff = 0x1p-24;
/// Squared lengths beyond these are left alone, so that no product of terms overflows, and
/// underflow costs less than `absolute_error`.
constexpr float longest_square = 0x1p100F;
constexpr float shortest_square = 0x1p-100F;

}  // namespace

// The bound. Let x and c be centred, scaled and rotated, and x = x' + e, c = c' + f, where x' and
// c' are the steps times the bytes. Half the squared distance is |x|²/2 + |c|²/2 - x·c, and
//
//   x·c - x'·c' = e·c' + x'·f + e·f = (e/√η, √η x', e) · (√η c', f/√η, f)   for any η > 0.
//
// By Cauchy-Schwarz that is at most the product of two lengths, the margins: |e|²(1/η + 1) + η|x'|²
// is the square of x's. It equals |e||c'| + |x'||f| + |e||f| where |e|/|x'| and |f|/|c'| are η.
//
// A prefix is Px. As |P| ≤ 1, M = I - P'P is positive semidefinite, and x·c - Px·Pc = x'Mc is at
// most the product of √(|x|² - |Px|²) and the same for c. So |x|² - |Px|² joins the margin's
// square.
//
// Rounding, for w columns and float32's unit roundoff u, in parts of H = |x|²/2 + |c|²/2. Half a
// squared distance is at most 2H.
//  - The definition errs by (w + 2)u of that, to first order: (2w + 4)u.
//  - Centring, narrowing and the at most 36 steps of the rotation each move a vector by u of its
//    length, and so half a squared distance by 4uH: 152u.
//  - The squared lengths are sums of w terms: wu.
//  - The scorer's dozen operations are on terms of at most 2H: 24u.
// `relative_error` is (4w + 256)u, which leaves room for the higher orders up to `widest`. The
// margins are sums of w terms too, and are widened by as much.
//
// Underflow takes at most a denormal's spacing from each of the definition's steps. A vector v
// that is too short to round counts as zero, which errs by |v||c| ≤ u|c|²/2 + |v|²/2u < uH + 2^-75.
template <Real T>
std::optional<ByteQuantiser<T>> ByteQuantiser<T>::fit(const Bulk<T>& bulk,
                                                      const ByteScorer& scorer) {
  constexpr std::size_t widest = 32768;
  const std::size_t dims = bulk.centre.size();
  if (dims > widest || !std::isnormal(bulk.radius)) return std::nullopt;
  // A power of two, so that scaling is exact.
  const double scale = std::ldexp(1.0, -std::ilogb(bulk.radius));
  if (!(scale > std::numeric_limits<T>::min() && scale < std::numeric_limits<T>::max()))
    return std::nullopt;
  const double underflow =
      static_cast<double>(dims) * std::numeric_limits<T>::denorm_min() * scale * scale;
  if (!(underflow < 0x1p-12)) return std::nullopt;

  ByteQuantiser quantiser({scorer, dims});
  quantiser.centre_ = bulk.centre;
  quantiser.centred_width_ = quantiser.format_.width;
  quantiser.scale_ = static_cast<T>(scale);
  quantiser.widest_score_ = static_cast<float>(2 * std::pow(bulk.radius * scale, 2));
  quantiser.relative_error_ =
      static_cast<float>((4 * static_cast<double>(quantiser.format_.width) + 256) * roundoff);
  quantiser.absolute_error_ = static_cast<float>(underflow + 0x1p-70);
  return quantiser;
}

template <Real T>
ByteQuantiser<T> ByteQuantiser<T>::project(Rows<float> axes) const {
  ByteQuantiser prefix = *this;
  prefix.format_ = {*format_.scorer, axes.dims};
  prefix.rotation_ = Rotation(axes.dims);
  prefix.axes_.assign(axes.values().begin(), axes.values().end());
  return prefix;
}

template <Real T>
void ByteQuantiser<T>::centre(Rows<T> rows, float* out) const {
  byte_rounding<T>().centre(rows, centre_.data(), scale_, centred_width_, out);
}

template <Real T>
void ByteQuantiser<T>::pack(Rows<T> rows, ByteRows out) const {
  // About what rounding moves a row, as a part of its length.
  const float eta = format_.scorer->narrow ? 0.010F : 0.008F;
  const std::size_t width = format_.width;
  // Each coordinate of a projection is a sum of w products, so it and its rotation move it by at
  // most ρ|x|. That moves Px·Pc by under 2.1ρ|x||c|, and |Px|² likewise.
  const double rho =
      (1.01 * static_cast<double>(centred_width_) * std::sqrt(width) + 36) * roundoff;
  const float lost = 1 + static_cast<float>(4.2 * rho) + relative_error_;

  const ByteRounding<T>& kernels = byte_rounding<T>();
  const std::size_t together = std::min<std::size_t>(axes_.empty() ? 1 : 36, rows.count);
  const auto scratch = aligned_scratch<float>(together * (centred_width_ + width));
  float* centred = scratch.get();
  float* kept = axes_.empty() ? centred : centred + together * centred_width_;
  for (std::size_t first = 0; first < rows.count; first += together) {
    const std::size_t count = std::min(together, rows.count - first);
    centre(rows.slice({first, first + count}), centred);
    if (!axes_.empty())
      multiply({centred, count, centred_width_}, {axes_.data(), centred_width_, width}, kept);
    for (std::size_t i = 0; i < count; ++i) {
      const ByteRows row = out.from(first + i);
      const float square = kernels.square(centred + i * centred_width_, centred_width_);
      const float within = axes_.empty() ? square : kernels.square(kept + i * width, width);
      Rounded rounded;
      if (square <= longest_square && within >= shortest_square) {
        rounded = kernels.rotate_and_round(rotation_, format_, kept + i * width, row.bytes);
      } else {
        std::fill_n(row.bytes, width, format_.scorer->bias);
      }
      if (!(square <= longest_square)) {
        *row.terms = {0, 0, -1024 * longest_square, std::numeric_limits<float>::infinity()};
        continue;
      }
      const float rest = axes_.empty() ? 0 : std::max(0.0F, lost * square - within);
      const float margin = std::sqrt(rounded.error * (1 / eta + 1) + eta * rounded.square + rest);
      const float slack = relative_error_ * square / 2 + absolute_error_;
      *row.terms = {rounded.step, margin * (1 + relative_error_), square / 2 - slack, 2 * slack};
    }
  }
}

template class ByteQuantiser<float>;
template class ByteQuantiser<double>;

}  // namespace coexec
