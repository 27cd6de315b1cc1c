// Scores a tile of grid rows against centroids, and turns scores into bounds.
//
// A score is half the squared distance on the grid, |x|²/2 + |c|²/2 - x·c, in exact integers. Its
// low bits are then replaced by the centroid's place in its group, so that one minimum finds both.
// That, and the halving, move it by less than the `margin` below.
//
// Included once for each instruction set.
#if defined(COEXEC_KERNELS_FILTER_SCORE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COEXEC_KERNELS_FILTER_SCORE_INL
#undef COEXEC_KERNELS_FILTER_SCORE_INL
#else
#define COEXEC_KERNELS_FILTER_SCORE_INL
#endif

#include <bit>

#include "kernels/filter/panel.hpp"
#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {

using GridTile = Tile<GridWord>;
using ScoreTag = hn::ScalableTag<std::int32_t>;
using Scores = hn::Vec<ScoreTag>;
/// One for each half of a tile.
using ScorePair = std::array<Scores, 2>;

/// Above any real score, and safe to add a margin to.
constexpr std::int32_t no_score = 0x7fc00000;
/// Likewise for a score without its row's part, which may still be added.
constexpr std::int32_t worst_part = no_score - 32700 * 32700 / 2;

using Lanes = std::array<std::int32_t, GridTile::rows>;

HWY_INLINE Lanes lanes_of(ScorePair pair) {
  Lanes lanes;
  hn::StoreU(pair[0], ScoreTag(), lanes.data());
  hn::StoreU(pair[1], ScoreTag(), lanes.data() + GridTile::lanes);
  return lanes;
}

HWY_INLINE ScorePair pair_of(const Lanes& lanes) {
  return {hn::LoadU(ScoreTag(), lanes.data()),
          hn::LoadU(ScoreTag(), lanes.data() + GridTile::lanes)};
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

HWY_INLINE Scores look_up(const Lookup& table, Scores indices) {
  const ScoreTag d;
  constexpr auto lanes = static_cast<std::int32_t>(GridTile::lanes);
  if (table.size() > GridTile::rows) return hn::GatherIndex(d, table.data(), indices);
  const auto within = hn::IndicesFromVec(d, hn::And(indices, hn::Set(d, lanes - 1)));
  return hn::IfThenElse(hn::Lt(indices, hn::Set(d, lanes)),
                        hn::TableLookupLanes(hn::LoadU(d, table.data()), within),
                        hn::TableLookupLanes(hn::LoadU(d, table.data() + lanes), within));
}

HWY_INLINE Scores half_of(const GridTile& tile, std::size_t word, std::size_t half) {
  return hn::Load(ScoreTag(), tile.column(word) + half * GridTile::lanes);
}

HWY_INLINE ScorePair dot(const GridTile& a, const GridTile& b) {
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
HWY_INLINE std::int32_t dot_along(D d, const GridWord* a, const GridWord* b, std::size_t words) {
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

/// The rows' part of their scores, with the low bits clear.
HWY_INLINE ScorePair row_parts(const GridTile& tile, const Panel& panel) {
  ScorePair parts = dot(tile, tile);
  for (Scores& part : parts) {
    part = hn::AndNot(hn::Set(ScoreTag(), panel.index_mask), hn::ShiftRight<1>(part));
  }
  return parts;
}

/// On AMD, a float's broadcast is a load alone, while an integer's also takes a vector unit.
HWY_INLINE Scores broadcast(const std::int32_t& word) {
  return hn::BitCast(ScoreTag(),
                     hn::Set(hn::RebindToFloat<ScoreTag>(), std::bit_cast<float>(word)));
}

/// Calls `take(first, low, high)` with the scores of the tile's halves against a few points at a
/// time, without the rows' parts. Either the tile or the points are negated.
template <class Take>
HWY_INLINE void score_points(const GridTile& tile, const GridWord* points,
                             const std::int32_t* half_norms, std::size_t count, Take take) {
  const ScoreTag d;
  const std::size_t words = tile.columns();
  in_register_steps(count, [&]<std::size_t width>(std::size_t first, hwy::SizeTag<width>) HWY_ATTR {
    const GridWord* point = points + first * words;
    std::array<Scores, width> low;
    std::array<Scores, width> high;
    for (std::size_t c = 0; c < width; ++c) low[c] = high[c] = broadcast(half_norms[first + c]);
    const GridWord* column = tile.column(0);
    for (std::size_t word = 0; word < words; ++word, column += GridTile::rows) {
      const Scores x_low = hn::Load(d, column);
      const Scores x_high = hn::Load(d, column + GridTile::lanes);
      for (std::size_t c = 0; c < width; ++c) {
        const Scores value = broadcast(point[c * words + word]);
        low[c] = add_products(d, x_low, value, low[c]);
        high[c] = add_products(d, x_high, value, high[c]);
      }
    }
    take(first, low, high);
  });
}

struct TopTwo {
  ScorePair best;
  ScorePair second;
};

HWY_INLINE void keep_top_two(Scores score, Scores& best, Scores& second) {
  second = hn::Min(second, hn::Max(best, score));
  best = hn::Min(best, score);
}

/// Without the rows' parts.
HWY_INLINE TopTwo score_group(const GridTile& tile, const Panel& panel, std::size_t group) {
  const ScoreTag d;
  const Range slots = panel.slots(group);
  const Scores mask = hn::Set(d, panel.index_mask);
  Scores place = hn::Zero(d);
  // Not arrays, which GCC would keep in memory.
  Scores best_low = hn::Set(d, worst_part);
  Scores best_high = best_low;
  Scores second_low = best_low;
  Scores second_high = best_low;
  score_points(tile, &panel.negated[slots.begin * panel.words], &panel.half_norms[slots.begin],
               slots.size(),
               [&](std::size_t /*first*/, const auto& low, const auto& high) HWY_ATTR {
                 for (std::size_t c = 0; c < low.size(); ++c) {
                   keep_top_two(hn::Or(hn::AndNot(mask, low[c]), place), best_low, second_low);
                   keep_top_two(hn::Or(hn::AndNot(mask, high[c]), place), best_high, second_high);
                   place = hn::Add(place, hn::Set(d, 1));
                 }
               });
  return {{best_low, best_high}, {second_low, second_high}};
}

/// The best score in the group but for that of the label `own`, without the rows' parts.
HWY_INLINE ScorePair least_of_others(const GridTile& tile, const Panel& panel, std::size_t group,
                                     ScorePair own) {
  const Range slots = panel.slots(group);
  const Label* labels = panel.labels.data() + slots.begin;
  const Scores own_low = own[0];
  const Scores own_high = own[1];
  Scores least_low = hn::Set(ScoreTag(), worst_part);
  Scores least_high = least_low;
  score_points(
      tile, &panel.negated[slots.begin * panel.words], &panel.half_norms[slots.begin], slots.size(),
      [&](std::size_t first, const auto& low, const auto& high) HWY_ATTR {
        for (std::size_t c = 0; c < low.size(); ++c) {
          const Scores label = broadcast(labels[first + c]);
          least_low = hn::IfThenElse(hn::Ne(own_low, label), hn::Min(least_low, low[c]), least_low);
          least_high =
              hn::IfThenElse(hn::Ne(own_high, label), hn::Min(least_high, high[c]), least_high);
        }
      });
  return {least_low, least_high};
}

/// Turns whole scores into bounds.
class Bounder {
 public:
  explicit Bounder(const Panel& panel) : margin_(2 * panel.index_mask + 2), slack_(panel.slack) {}

  template <class D>
  HWY_INLINE hn::Vec<D> lower(D d, hn::Vec<D> score) const {
    const hn::RebindToFloat<D> df;
    const auto distance = root(d, hn::Sub(score, hn::Set(d, margin_)));
    return truncate(d, hn::Max(hn::Zero(df), hn::Sub(distance, hn::Set(df, slack_))));
  }

  template <class D>
  HWY_INLINE hn::Vec<D> upper(D d, hn::Vec<D> score) const {
    const hn::RebindToFloat<D> df;
    const auto distance = root(d, hn::Add(score, hn::Set(d, margin_)));
    return truncate(d, hn::Min(hn::Set(df, unbounded), hn::Add(distance, hn::Set(df, slack_ + 1))));
  }

 private:
  template <class D>
  static HWY_INLINE hn::Vec<hn::RebindToFloat<D>> root(D d, hn::Vec<D> score) {
    const auto half = hn::ConvertTo(hn::RebindToFloat<D>(), hn::Max(hn::Zero(d), score));
    return hn::Sqrt(hn::Add(half, half));
  }

  template <class D>
  static HWY_INLINE hn::Vec<D> truncate(D d, hn::Vec<hn::RebindToFloat<D>> distance) {
    return hn::ConvertTo(d, distance);
  }

  std::int32_t margin_;
  float slack_;
};

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
