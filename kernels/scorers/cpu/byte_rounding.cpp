#include "kernels/scorers/cpu/byte_rounding.hpp"

#include <bit>

#include "kernels/common/random.hpp"
#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scorers/cpu/byte_rounding.cpp"
#include <hwy/foreach_target.h>

#include "kernels/scorers/cpu/byte_dot-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {

using ByteRoundings = std::tuple<ByteRounding<float>, ByteRounding<double>>;

#if COEXEC_BYTE_DOTS
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Floats = hn::Vec<Tag>;
constexpr std::size_t lanes = hn::MaxLanes(Tag());
constexpr std::size_t granule = ByteFormat::granule;
/// A granule, in registers.
using Granule = std::array<Floats, granule / lanes>;

HWY_INLINE Granule zeros() {
  Granule granule;
  granule.fill(hn::Zero(Tag()));
  return granule;
}

HWY_INLINE float total(const Granule& parts) {
  Floats sum = parts[0];
  for (std::size_t v = 1; v < parts.size(); ++v) sum = hn::Add(sum, parts[v]);
  return hn::GetLane(hn::SumOfLanes(Tag(), sum));
}

template <class T>
void centre(Rows<T> rows, const T* HWY_RESTRICT centre, T scale, std::size_t width,
            float* HWY_RESTRICT out) {
  for (std::size_t i = 0; i < rows.count; ++i, out += width) {
    const T* HWY_RESTRICT row = rows[i].data();
    for (std::size_t j = 0; j < rows.dims; ++j)
      out[j] = static_cast<float>((row[j] - centre[j]) * scale);
    std::fill(out + rows.dims, out + width, 0.0F);
  }
}

float square(const float* values, std::size_t width) {
  Granule sums = zeros();
  for (std::size_t at = 0; at < width; at += granule) {
    for (std::size_t v = 0; v < sums.size(); ++v) {
      const Floats x = hn::LoadU(Tag(), values + at + v * lanes);
      sums[v] = hn::MulAdd(x, x, sums[v]);
    }
  }
  return total(sums);
}

template <std::size_t count>
HWY_INLINE void butterflies(std::array<Floats, count>& x) {
#pragma GCC unroll 4
  for (std::size_t apart = 1; apart < count; apart *= 2) {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < count; ++v) {
      if ((v & apart) != 0) continue;
      const Floats sum = hn::Add(x[v], x[v + apart]);
      x[v + apart] = hn::Sub(x[v], x[v + apart]);
      x[v] = sum;
    }
  }
}

/// The steps of a transform that join `count` values `apart` from each other.
template <std::size_t count>
HWY_INLINE void join(float* values, std::size_t size, std::size_t apart) {
  for (float* part = values; part < values + size; part += count * apart) {
    for (float* at = part; at < part + apart; at += lanes) {
      std::array<Floats, count> x;
      for (std::size_t v = 0; v < count; ++v) x[v] = hn::LoadU(Tag(), at + v * apart);
      butterflies(x);
      for (std::size_t v = 0; v < count; ++v) hn::StoreU(x[v], Tag(), at + v * apart);
    }
  }
}

/// The steps from `apart` up that lie within a vector.
template <std::size_t apart = 1>
HWY_INLINE Floats join_lanes(Floats x) {
  if constexpr (apart < lanes) {
    const hn::RebindToSigned<Tag> di;
    const auto lane = hn::Iota(di, 0);
    const auto bit = hn::Set(di, apart);
    const Floats sign = hn::IfThenElse(hn::RebindMask(Tag(), hn::TestBit(lane, bit)),
                                       hn::Set(Tag(), -1), hn::Set(Tag(), 1));
    Floats other;
    if constexpr (apart == 1) {
      other = hn::Shuffle2301(x);
    } else if constexpr (apart == 2) {
      other = hn::Shuffle1032(x);
    } else {
      other = hn::TableLookupLanes(x, hn::IndicesFromVec(Tag(), hn::Xor(lane, bit)));
    }
    return join_lanes<2 * apart>(hn::MulAdd(x, sign, other));
  }
  return x;
}

void hadamard(float* values, const float* signs, std::size_t size) {
  for (std::size_t at = 0; at < size; at += granule) {
    Granule x;
    for (std::size_t v = 0; v < x.size(); ++v) {
      x[v] = join_lanes(hn::Mul(hn::LoadU(Tag(), values + at + v * lanes),
                                hn::LoadU(Tag(), signs + at + v * lanes)));
    }
    butterflies(x);
    for (std::size_t v = 0; v < x.size(); ++v) hn::StoreU(x[v], Tag(), values + at + v * lanes);
  }
  std::size_t apart = granule;
  for (; 4 * apart <= size; apart *= 4) join<4>(values, size, apart);
  if (apart < size) join<2>(values, size, apart);
}

void rotate(const Rotation& rotation, float* values) {
  hadamard(values, rotation.signs.data(), rotation.block);
  if (rotation.block == rotation.width) return;
  hadamard(values + rotation.width - rotation.block, &rotation.signs[rotation.block],
           rotation.block);
  const Floats root = hn::Set(Tag(), std::sqrt(0.5F));
  const std::size_t half = rotation.width / 2;
  for (float* at = values; at < values + half; at += lanes) {
    const Floats a = hn::LoadU(Tag(), at);
    const Floats b = hn::LoadU(Tag(), at + half);
    hn::StoreU(hn::Mul(hn::Add(a, b), root), Tag(), at);
    hn::StoreU(hn::Mul(hn::Sub(a, b), root), Tag(), at + half);
  }
}

/// What the format limits.
struct Sizes {
  float value = 0;    ///< The largest, or for narrow sums that of the two of a half together.
  float segment = 0;  ///< The largest sum of a segment's squares.
  float square = 0;
};

/// Of `value(vector, its column)` for each vector of a row.
template <bool narrow, class Value>
HWY_INLINE Sizes sizes_of(const ByteFormat& format, const float* values, Value value) {
  const Tag d;
  Sizes sizes;
  Granule peaks = zeros();
  for (std::size_t first = 0; first < format.width; first += format.span) {
    Granule sums = zeros();
    for (std::size_t at = first; at < std::min(format.width, first + format.span); at += granule) {
#pragma GCC unroll 8
      for (std::size_t v = 0; v < sums.size(); ++v) {
        const Floats x = hn::Abs(value(hn::LoadU(d, values + at + v * lanes), at + v * lanes, v));
        sums[v] = hn::MulAdd(x, x, sums[v]);
        peaks[v] = hn::Max(peaks[v], narrow ? hn::Add(x, hn::Shuffle2301(x)) : x);
      }
    }
    sizes.square += total(sums);
    if constexpr (narrow) {
      std::array<float, granule> columns;
      for (std::size_t v = 0; v < sums.size(); ++v)
        hn::StoreU(hn::Add(sums[v], hn::Shuffle2301(sums[v])), d, &columns[v * lanes]);
      const hn::FixedTag<float, 4> word;
      auto most = hn::Zero(word);
      for (std::size_t strand = 0; strand < format.strands; ++strand) {
        auto sum = hn::Zero(word);
        for (std::size_t at = 4 * strand; at < granule; at += 4 * format.strands)
          sum = hn::Add(sum, hn::LoadU(word, &columns[at]));
        most = hn::Max(most, sum);
      }
      sizes.segment = std::max(sizes.segment, hn::GetLane(hn::MaxOfLanes(word, most)));
    }
  }
  for (std::size_t v = 1; v < peaks.size(); ++v) peaks[0] = hn::Max(peaks[0], peaks[v]);
  sizes.value = hn::GetLane(hn::MaxOfLanes(d, peaks[0]));
  return sizes;
}

template <bool narrow>
Rounded round_row(const ByteFormat& format, const float* values, std::uint8_t* bytes) {
  constexpr float most_in_segment = 32767;
  const Tag d;
  const hn::RebindToSigned<Tag> di;
  const hn::Rebind<std::int8_t, Tag> d8;
  const auto bias = hn::Set(d8, static_cast<std::int8_t>(format.scorer->bias));
  const Sizes before = sizes_of<narrow>(
      format, values, [](Floats x, std::size_t, std::size_t) HWY_ATTR { return x; });
  // Two values that add up to 127 round to at most 128 together. A segment is seldom rounded out
  // by more than 1.
  float step = std::max(before.value / 126.99F, std::sqrt(before.segment) / 180);
  for (;; step *= 1.01F) {
    const Floats unit = hn::Set(d, step);
    const Floats inverse = hn::Set(d, 1 / step);
    Granule errors = zeros();
    const Sizes after =
        sizes_of<narrow>(format, values, [&](Floats x, std::size_t column, std::size_t v) HWY_ATTR {
          const auto whole = hn::NearestInt(hn::Mul(x, inverse));
          hn::StoreU(hn::Xor(hn::DemoteTo(d8, whole), bias), d8,
                     reinterpret_cast<std::int8_t*>(bytes) + column);
          const Floats rounded = hn::ConvertTo(d, hn::BitCast(di, whole));
          const Floats error = hn::NegMulAdd(rounded, unit, x);
          errors[v] = hn::MulAdd(error, error, errors[v]);
          return rounded;
        });
    if (after.segment <= most_in_segment) return {step, after.square * step * step, total(errors)};
  }
}

Rounded rotate_and_round(const Rotation& rotation, const ByteFormat& format, float* values,
                         std::uint8_t* bytes) {
  rotate(rotation, values);
  return (format.scorer->narrow ? round_row<true> : round_row<false>)(format, values, bytes);
}

}  // namespace

const ByteRoundings& byte_rounding_tables() {
  static constexpr ByteRoundings tables{{centre<float>, square, rotate_and_round},
                                        {centre<double>, square, rotate_and_round}};
  return tables;
}
#else
const ByteRoundings& byte_rounding_tables() {
  static constexpr ByteRoundings none;
  return none;
}
#endif

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(byte_rounding_tables);

Rotation::Rotation(std::size_t width)
    : width(width), block(std::bit_floor(width)), signs(2 * block) {
  const auto size = static_cast<float>(1 / std::sqrt(static_cast<double>(block)));
  for (std::size_t j = 0; j < signs.size(); ++j) signs[j] = Random(0)(j) % 2 == 0 ? size : -size;
}

template <Real T>
const ByteRounding<T>& byte_rounding() {
  return std::get<ByteRounding<T>>(HWY_DYNAMIC_DISPATCH(byte_rounding_tables)());
}

template const ByteRounding<float>& byte_rounding();
template const ByteRounding<double>& byte_rounding();

}  // namespace coexec
#endif
