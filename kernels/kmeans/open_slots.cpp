#include "kernels/kmeans/open_slots.hpp"

#include <bit>

#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/kmeans/open_slots.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t word_bits = 32;
using BoundTag = hn::CappedTag<Bound, word_bits>;
using FloatTag = hn::ScalableTag<float>;

template <class D>
HWY_INLINE std::uint32_t bits_of(D d, hn::Mask<D> mask) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(d, mask, reinterpret_cast<std::uint8_t*>(&bits));
  return static_cast<std::uint32_t>(bits);
}

HWY_INLINE hn::Mask<BoundTag> not_above(hn::Vec<BoundTag> lower, Bound upper) {
  return hn::Eq(hn::SaturatedSub(lower, hn::Set(BoundTag(), upper)), hn::Zero(BoundTag()));
}

bool stays_closed(Bound* lower, const Bound* group_drift, std::size_t groups, Bound upper) {
  const BoundTag d;
  const auto moved = [&](std::size_t at) HWY_ATTR {
    return hn::SaturatedSub(hn::LoadU(d, lower + at), hn::LoadU(d, group_drift + at));
  };
  auto least = hn::Set(d, unbounded);
  for (std::size_t at = 0; at < groups; at += hn::Lanes(d)) least = hn::Min(least, moved(at));
  if (!hn::AllFalse(d, not_above(least, upper))) return false;
  for (std::size_t at = 0; at < groups; at += hn::Lanes(d)) hn::StoreU(moved(at), d, lower + at);
  return true;
}

std::size_t open_by_bounds(Bound* lower, const Bound* drift, Grouping grouping, Bound upper,
                           std::uint32_t* open) {
  const BoundTag d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  std::size_t count = 0;
  for (std::size_t group = 0; group < grouping.groups; group += word_bits) {
    std::array<hn::Vec<BoundTag>, word_bits / lanes> before;
    std::array<hn::Vec<BoundTag>, word_bits / lanes> least;
    for (std::size_t v = 0; v < least.size(); ++v) {
      before[v] = hn::LoadU(d, lower + group + v * lanes);
      least[v] = hn::Set(d, unbounded);
    }
    for (std::size_t slot = group; slot < grouping.slots; slot += grouping.groups) {
      std::uint32_t bits = 0;
      for (std::size_t v = 0; v < least.size(); ++v) {
        const auto bound = hn::SaturatedSub(before[v], hn::LoadU(d, drift + slot + v * lanes));
        const auto opens = not_above(bound, upper);
        least[v] = hn::Min(least[v], hn::Or(bound, hn::VecFromMask(d, opens)));
        bits |= bits_of(d, opens) << v * lanes;
      }
      open[slot / word_bits] = bits;
      count += hwy::PopCount(bits);
    }
    for (std::size_t v = 0; v < least.size(); ++v)
      hn::StoreU(least[v], d, lower + group + v * lanes);
  }
  return count;
}

HWY_INLINE void store_lower(hn::Vec<FloatTag> scores, float unit, Bound* out) {
  const FloatTag d;
  const hn::Rebind<Bound, FloatTag> d16;
  const auto steps = hn::Min(hn::Mul(hn::Sqrt(scores), hn::Set(d, unit)), hn::Set(d, unbounded));
  hn::StoreU(hn::DemoteTo(d16, hn::ConvertTo(hn::RebindToSigned<FloatTag>(), steps)), d16, out);
}

template <bool bounded>
HWY_INLINE std::size_t open_scores(const float* scores, Grouping grouping, float limit, float unit,
                                   Bound* lower, std::uint32_t* open) {
  const FloatTag d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  const auto far = hn::Set(d, std::numeric_limits<float>::infinity());
  std::size_t count = 0;
  for (std::size_t group = 0; group < grouping.groups; group += word_bits) {
    std::array<hn::Vec<FloatTag>, word_bits / lanes> least;
    least.fill(far);
    for (std::size_t slot = group; slot < grouping.slots; slot += grouping.groups) {
      std::uint32_t bits = 0;
      for (std::size_t v = 0; v < least.size(); ++v) {
        const auto score = hn::LoadU(d, scores + slot + v * lanes);
        const auto opens = hn::Le(score, hn::Set(d, limit));
        if constexpr (bounded) least[v] = hn::Min(least[v], hn::IfThenElse(opens, far, score));
        bits |= bits_of(d, opens) << v * lanes;
      }
      open[slot / word_bits] = bits;
      count += hwy::PopCount(bits);
    }
    // No score that is left is negative, since no limit is.
    for (std::size_t v = 0; bounded && v < least.size(); ++v)
      store_lower(least[v], unit, lower + group + v * lanes);
  }
  return count;
}

std::size_t open_by_scores(const float* scores, Grouping grouping, float limit, float unit,
                           Bound* lower, std::uint32_t* open) {
  return lower != nullptr ? open_scores<true>(scores, grouping, limit, unit, lower, open)
                          : open_scores<false>(scores, grouping, limit, unit, lower, open);
}

std::size_t least(const float* scores, std::size_t slots) {
  const FloatTag d;
  const hn::RebindToSigned<FloatTag> di;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  auto best = hn::Set(d, std::numeric_limits<float>::infinity());
  auto where = hn::Zero(di);
  for (std::size_t slot = 0; slot < slots; slot += word_bits) {
    auto some = hn::LoadU(d, scores + slot);
    for (std::size_t at = lanes; at < word_bits; at += lanes)
      some = hn::Min(some, hn::LoadU(d, scores + slot + at));
    where = hn::IfThenElse(hn::RebindMask(di, hn::Lt(some, best)),
                           hn::Set(di, static_cast<std::int32_t>(slot)), where);
    best = hn::Min(best, some);
  }
  const auto lowest = hn::MinOfLanes(d, best);
  const auto first = static_cast<std::size_t>(hn::GetLane(
      hn::MaxOfLanes(di, hn::IfThenElseZero(hn::RebindMask(di, hn::Eq(best, lowest)), where))));
  std::uint32_t bits = 0;
  for (std::size_t at = 0; at < word_bits; at += lanes)
    bits |= bits_of(d, hn::Eq(hn::LoadU(d, scores + first + at), lowest)) << at;
  return first + hwy::Num0BitsBelowLS1Bit_Nonzero32(bits);
}

/// A word of slots at a time, so that those centroids stay in the cache.
void list(const std::uint32_t* open, std::size_t words, std::size_t first,
          std::span<const std::uint32_t> rows, std::size_t k, BytePairs& pairs) {
  // So many are written whether they are there or not, which saves most mispredicted branches.
  constexpr std::size_t burst = 4;
  std::array<std::uint32_t, 256> busy;
  for (std::size_t slot = 0; slot < k; slot += word_bits) {
    const std::uint32_t live = k - slot < word_bits ? (1U << (k - slot)) - 1 : ~0U;
    const auto bits_at = [&](std::size_t row) {
      return open[(row - first) * words + slot / word_bits] & live;
    };
    std::size_t count = 0;
    for (const std::uint32_t row : rows) {
      busy[count] = row;
      count += bits_at(row) != 0 ? 1 : 0;
    }
    pairs.make_room(word_bits * count);
    std::uint32_t* out_rows = &pairs.rows[pairs.count];
    Label* out_slots = &pairs.slots[pairs.count];
    for (const std::uint32_t row : std::span(busy).first(count)) {
      std::uint32_t bits = bits_at(row);
      const std::size_t found = hwy::PopCount(bits);
      for (std::size_t at = 0; bits != 0; at += burst) {
        for (std::size_t i = at; i < at + burst; ++i, bits &= bits - 1) {
          out_rows[i] = row;
          out_slots[i] = static_cast<Label>(slot + std::countr_zero(bits));
        }
      }
      out_rows += found;
      out_slots += found;
    }
    pairs.count = out_rows - pairs.rows.data();
  }
}

void fold(const BytePairs& pairs, const std::uint16_t* group_of, std::size_t groups, float unit,
          Bound* lower) {
  const FloatTag d;
  std::array<Bound, 256> bounds;
  for (std::size_t first = 0; first < pairs.count; first += bounds.size()) {
    const std::size_t count = std::min(bounds.size(), pairs.count - first);
    for (std::size_t i = 0; i < count; i += hn::Lanes(d))
      store_lower(hn::Max(hn::LoadU(d, &pairs.lower[first + i]), hn::Zero(d)), unit, &bounds[i]);
    const std::uint32_t* rows = &pairs.rows[first];
    const Label* slots = &pairs.slots[first];
    for (std::size_t i = 0; i < count; ++i) {
      Bound* bound = lower + rows[i] * groups + group_of[slots[i]];
      *bound = static_cast<Bound>(std::min<unsigned>(*bound, bounds[i]));
    }
  }
}

}  // namespace

const OpenSlotKernels& open_slot_table() {
  static constexpr OpenSlotKernels table{stays_closed, open_by_bounds, open_by_scores,
                                         least,        list,           fold};
  return table;
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(open_slot_table);

const OpenSlotKernels& open_slot_kernels() { return HWY_DYNAMIC_DISPATCH(open_slot_table)(); }

}  // namespace coexec
#endif
