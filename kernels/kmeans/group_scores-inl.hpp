// Scores a tile against a group of centroids, and turns scores into bounds.
//
// A score's low bits are replaced by the centroid's place in its group, so that one minimum finds
// both.
//
// Included once for each instruction set.
#if defined(COEXEC_KERNELS_GROUP_SCORES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef COEXEC_KERNELS_GROUP_SCORES_INL
#undef COEXEC_KERNELS_GROUP_SCORES_INL
#else
#define COEXEC_KERNELS_GROUP_SCORES_INL
#endif

#include "kernels/kmeans/panel.hpp"
#include "kernels/scorers/cpu/score-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {

/// Above any real score, which is at most half the square of twice the reach, and safe to add a
/// margin to.
constexpr std::int32_t no_score = 0x7fc00000;
/// Likewise for a score without its row's part, which may still be added.
constexpr std::int32_t worst_part = no_score - quantiser_reach * quantiser_reach / 2;

HWY_INLINE Scores look_up(const Lookup& table, Scores indices) {
  const ScoreTag d;
  constexpr auto lanes = static_cast<std::int32_t>(QuantisedTile::lanes);
  if (table.size() > QuantisedTile::rows) return hn::GatherIndex(d, table.data(), indices);
  const auto within = hn::IndicesFromVec(d, hn::And(indices, hn::Set(d, lanes - 1)));
  return hn::IfThenElse(hn::Lt(indices, hn::Set(d, lanes)),
                        hn::TableLookupLanes(hn::LoadU(d, table.data()), within),
                        hn::TableLookupLanes(hn::LoadU(d, table.data() + lanes), within));
}

/// The rows' part of their scores, with the low bits clear.
HWY_INLINE ScorePair row_parts(const QuantisedTile& tile, const Panel& panel) {
  ScorePair parts = dot(tile, tile);
  for (Scores& part : parts) {
    part = hn::AndNot(hn::Set(ScoreTag(), panel.index_mask), hn::ShiftRight<1>(part));
  }
  return parts;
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
HWY_INLINE TopTwo score_group(const QuantisedTile& tile, const Panel& panel, std::size_t group) {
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
HWY_INLINE ScorePair least_of_others(const QuantisedTile& tile, const Panel& panel,
                                     std::size_t group, ScorePair own) {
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

/// Turns whole scores into bounds. Replacing the low bits moves a score by up to the mask, as does
/// clearing those of the row's part, and the halvings by 1: the margin is above their sum. Bounds
/// are truncated to whole steps, so an upper one gets 1 more.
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
