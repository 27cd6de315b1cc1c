// Scores a tile of quantised rows against base rows, which for k-means are the centroids.
//
// A score is half the squared distance between the quantised points, |x|²/2 + |c|²/2 - x·c, in
// exact integers. The two halvings round down, so it is up to 1 less.
//
// Included once for each instruction set.
#if defined(COEXEC_KERNELS_SCORE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COEXEC_KERNELS_SCORE_INL
#undef COEXEC_KERNELS_SCORE_INL
#else
#define COEXEC_KERNELS_SCORE_INL
#endif

#include <bit>

#include "kernels/common/tile-inl.hpp"
#include "kernels/scorers/cpu/quantiser.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {

using QuantisedTile = Tile<QuantisedWord>;
using ScoreTag = hn::ScalableTag<std::int32_t>;
using Scores = hn::Vec<ScoreTag>;
/// One for each half of a tile.
using ScorePair = std::array<Scores, 2>;

using Lanes = std::array<std::int32_t, QuantisedTile::rows>;

HWY_INLINE Lanes lanes_of(ScorePair pair) {
  Lanes lanes;
  hn::StoreU(pair[0], ScoreTag(), lanes.data());
  hn::StoreU(pair[1], ScoreTag(), lanes.data() + QuantisedTile::lanes);
  return lanes;
}

HWY_INLINE ScorePair pair_of(const Lanes& lanes) {
  return {hn::LoadU(ScoreTag(), lanes.data()),
          hn::LoadU(ScoreTag(), lanes.data() + QuantisedTile::lanes)};
}

/// Adds, in each lane, the products of the two coordinates of `a` and `b`.
template <class D>
HWY_INLINE hn::Vec<D> add_products(D d, hn::Vec<D> a, hn::Vec<D> b, hn::Vec<D> sum) {
#if HWY_TARGET == HWY_SCALAR
  const std::int32_t x = hn::GetLane(a);
  const std::int32_t y = hn::GetLane(b);
  const std::int32_t low = static_cast<std::int16_t>(x) * static_cast<std::int16_t>(y);
  return hn::Add(sum, hn::Set(d, low + (x >> 16) * (y >> 16)));
#elif HWY_TARGET == HWY_AVX3_DL
  // Highway 1.0 tests the CPU for this instruction, but does not enable its intrinsic.
  std::ignore = d;
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#elif HWY_TARGET == HWY_AVX2
  // Left to itself, GCC makes all of a step's products before it adds any, and spills the sums.
  hn::Vec<D> products = hn::Undefined(d);
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
      : "+x"(sum.raw), "=&x"(products.raw)
      : "x"(a.raw), "x"(b.raw));
  return sum;
#else
  const hn::Repartition<std::int16_t, D> d16;
  auto odd = hn::Zero(d);
  const auto even =
      hn::ReorderWidenMulAccumulate(d, hn::BitCast(d16, a), hn::BitCast(d16, b), hn::Zero(d), odd);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(even, odd));
#endif
}

HWY_INLINE Scores half_of(const QuantisedTile& tile, std::size_t word, std::size_t half) {
  return hn::Load(ScoreTag(), tile.column(word) + half * QuantisedTile::lanes);
}

HWY_INLINE ScorePair dot(const QuantisedTile& a, const QuantisedTile& b) {
  const ScoreTag d;
  ScorePair sums{hn::Zero(d), hn::Zero(d)};
  for (std::size_t word = 0; word < a.columns(); ++word) {
    for (std::size_t half = 0; half < 2; ++half) {
      sums[half] = add_products(d, half_of(a, word, half), half_of(b, word, half), sums[half]);
    }
  }
  return sums;
}

/// Along one row, for rows that are too few to fill a tile.
template <class D>
HWY_INLINE std::int32_t dot_along(D d, const QuantisedWord* a, const QuantisedWord* b,
                                  std::size_t words) {
  auto sum = hn::Zero(d);
  std::size_t word = 0;
  for (; word + hn::Lanes(d) <= words; word += hn::Lanes(d)) {
    sum = add_products(d, hn::LoadU(d, a + word), hn::LoadU(d, b + word), sum);
  }
  const std::int32_t whole = word > 0 ? hn::GetLane(hn::SumOfLanes(d, sum)) : 0;
  if constexpr (hn::MaxLanes(D()) > 1) {
    if (word < words) return whole + dot_along(hn::Half<D>(), a + word, b + word, words - word);
  }
  return whole;
}

/// On AMD, a float's broadcast is a load alone, while an integer's also takes a vector unit.
HWY_INLINE Scores broadcast(const std::int32_t& word) {
  return hn::BitCast(ScoreTag(),
                     hn::Set(hn::RebindToFloat<ScoreTag>(), std::bit_cast<float>(word)));
}

/// Calls `take(first, low, high)` with the scores of the tile's halves against a few points at a
/// time, without the rows' parts. Either the tile or the points are negated.
template <class Take>
HWY_INLINE void score_points(const QuantisedTile& tile, const QuantisedWord* points,
                             const std::int32_t* half_norms, std::size_t count, Take take) {
  const ScoreTag d;
  const std::size_t words = tile.columns();
  in_register_steps(count, [&]<std::size_t width>(std::size_t first, hwy::SizeTag<width>) HWY_ATTR {
    const QuantisedWord* point = points + first * words;
    std::array<Scores, width> low;
    std::array<Scores, width> high;
    for (std::size_t c = 0; c < width; ++c) low[c] = high[c] = broadcast(half_norms[first + c]);
    const QuantisedWord* column = tile.column(0);
    for (std::size_t word = 0; word < words; ++word, column += QuantisedTile::rows) {
      const Scores x_low = hn::Load(d, column);
      const Scores x_high = hn::Load(d, column + QuantisedTile::lanes);
      for (std::size_t c = 0; c < width; ++c) {
        const Scores value = broadcast(point[c * words + word]);
        low[c] = add_products(d, x_low, value, low[c]);
        high[c] = add_products(d, x_high, value, high[c]);
      }
    }
    take(first, low, high);
  });
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
