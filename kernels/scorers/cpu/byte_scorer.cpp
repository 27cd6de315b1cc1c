#include "kernels/scorers/cpu/byte_scorer.hpp"

#include <bit>

#include "kernels/common/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scorers/cpu/byte_scorer.cpp"
#include <hwy/foreach_target.h>

#include "kernels/scorers/cpu/byte_dot-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
#if COEXEC_BYTE_DOTS
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using SumTag = hn::ScalableTag<std::int32_t>;
using Sums = hn::Vec<SumTag>;
constexpr std::size_t lanes = hn::MaxLanes(SumTag());
/// Rows in a block: with two sums for each, as many as the registers hold.
constexpr std::size_t height = HWY_TARGET == HWY_AVX2 ? 6 : 8;

template <class Dot, class V>
HWY_INLINE V widened(V sum) {
  if constexpr (Dot::narrow) return Dot::widen(sum);
  return sum;
}

/// On AMD, a float's broadcast is a load alone, while an integer's also takes a vector unit.
HWY_INLINE Sums broadcast_word(const std::uint8_t* bytes) {
  float word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return hn::BitCast(SumTag(), hn::Set(hn::RebindToFloat<SumTag>(), word));
}

struct Block {
  std::array<const std::uint8_t*, height> bytes;
  std::array<const ByteTerms*, height> terms;
  std::array<float*, height> out;
};

/// A block of rows against the first `vectors` of the strip that starts at `slot`.
template <class Dot, std::size_t vectors>
HWY_INLINE void bound_block(const Block& block, const BytePanel& panel, std::size_t slot) {
  const SumTag d;
  const hn::RebindToFloat<SumTag> df;
  const ByteFormat& format = panel.format;
  const std::size_t stride = 4 * format.strands;
  const std::int32_t* words = &panel.strips[slot * panel.strip_words];
  std::array<Sums, height * vectors> totals;
  totals.fill(hn::Zero(d));
  for (std::size_t first = 0; first < format.width; first += format.span) {
    const std::size_t end = std::min(format.width, first + format.span);
    for (std::size_t strand = first; strand < first + stride; strand += 4) {
      std::array<Sums, height * vectors> sums;
#pragma GCC unroll 16
      for (std::size_t i = 0; i < sums.size(); ++i)
        sums[i] = hn::Load(d, words + i % vectors * lanes);
      words += 2 * lanes;
      std::size_t at = strand;
      do {
        std::array<Sums, vectors> base;
        for (std::size_t v = 0; v < vectors; ++v) base[v] = hn::Load(d, words + v * lanes);
#pragma GCC unroll 8
        for (std::size_t r = 0; r < height; ++r) {
          const Sums row = broadcast_word(block.bytes[r] + at);
          for (std::size_t v = 0; v < vectors; ++v)
            sums[r * vectors + v] = Dot::add(sums[r * vectors + v], row, base[v]);
        }
        words += 2 * lanes;
        at += stride;
      } while (at < end);
#pragma GCC unroll 16
      for (std::size_t i = 0; i < sums.size(); ++i)
        totals[i] = hn::Add(totals[i], widened<Dot>(sums[i]));
    }
  }

  std::array<hn::Vec<decltype(df)>, vectors> steps;
  std::array<hn::Vec<decltype(df)>, vectors> margins;
  std::array<hn::Vec<decltype(df)>, vectors> halves;
  for (std::size_t v = 0; v < vectors; ++v) {
    steps[v] = hn::LoadU(df, &panel.steps[slot + v * lanes]);
    margins[v] = hn::LoadU(df, &panel.margins[slot + v * lanes]);
    halves[v] = hn::LoadU(df, &panel.halves[slot + v * lanes]);
  }
#pragma GCC unroll 8
  for (std::size_t r = 0; r < height; ++r) {
    const auto step = hn::Set(df, block.terms[r]->step);
    const auto margin = hn::Set(df, block.terms[r]->margin);
    const auto half = hn::Set(df, block.terms[r]->half);
    for (std::size_t v = 0; v < vectors; ++v) {
      const auto rest = hn::NegMulAdd(margin, margins[v], hn::Add(half, halves[v]));
      const auto dot = hn::ConvertTo(df, totals[r * vectors + v]);
      hn::StoreU(hn::NegMulAdd(hn::Mul(step, steps[v]), dot, rest), df,
                 block.out[r] + slot + v * lanes);
    }
  }
}

/// A strip meets a few blocks while it is in the cache. Spare rows of a block repeat the last.
template <class Dot>
HWY_NOINLINE void bound_some(ByteRows rows, std::span<const std::uint32_t> picks,
                             std::span<const std::uint32_t> next, const BytePanel& panel,
                             float* out, std::size_t stride) {
  const std::size_t used = (picks.size() + height - 1) / height;
  std::array<Block, ByteScorer::rows_together / height> blocks;
  for (std::size_t b = 0; b < used; ++b) {
    for (std::size_t r = 0; r < height; ++r) {
      const std::size_t at = std::min(b * height + r, picks.size() - 1);
      blocks[b].bytes[r] = rows.bytes + picks[at] * rows.width;
      blocks[b].terms[r] = rows.terms + picks[at];
      blocks[b].out[r] = out + at * stride;
    }
  }
  for (std::size_t slot = 0; slot < panel.count; slot += 2 * lanes) {
    for (std::size_t b = 0; b < used; ++b) {
      for (std::size_t i = b * height; slot == 0 && i < std::min(next.size(), (b + 1) * height);
           ++i) {
        for (std::size_t at = 0; at < rows.width; at += 64)
          __builtin_prefetch(rows.bytes + next[i] * rows.width + at, 0, 2);
      }
      if (slot + lanes < panel.count) {
        bound_block<Dot, 2>(blocks[b], panel, slot);
      } else {
        bound_block<Dot, 1>(blocks[b], panel, slot);
      }
    }
  }
}

template <class Dot>
void bound_all(ByteRows rows, std::span<const std::uint32_t> picks, const BytePanel& panel,
               float* out, std::size_t stride) {
  for (std::size_t first = 0; first < picks.size(); first += ByteScorer::rows_together) {
    const std::size_t count = std::min(ByteScorer::rows_together, picks.size() - first);
    bound_some<Dot>(rows, picks.subspan(first, count), picks.subspan(first + count), panel,
                    out + first * stride, stride);
  }
}

/// A granule, or half of one.
using PairTag = hn::CappedTag<std::int32_t, ByteFormat::granule / 4>;

/// The sums of the lanes of four vectors.
HWY_INLINE hn::Vec<hn::FixedTag<std::int32_t, 4>> add_across(
    const std::array<hn::Vec<PairTag>, 4>& sums) {
  const PairTag d;
  const auto fold = [&](auto a, auto b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
  };
  const auto blocks = fold(fold(sums[0], sums[2]), fold(sums[1], sums[3]));
#if HWY_ARCH_X86_64
  return hn::Add(hn::LowerHalf(blocks), hn::UpperHalf(hn::Half<PairTag>(), blocks));
#else
  return blocks;
#endif
}

HWY_INLINE void finish_pairs(hn::Vec<hn::FixedTag<std::int32_t, 4>> dots, ByteRows rows,
                             const BytePanel& panel, BytePairs& pairs, std::size_t first) {
  const hn::FixedTag<float, 4> d;
  // Of each pair, the products of the steps and of the margins, and the sums of the other terms.
  std::array<hn::Vec<decltype(d)>, 4> joint;
  for (std::size_t i = 0; i < 4; ++i) {
    const auto x = hn::LoadU(d, &rows.terms[pairs.rows[first + i]].step);
    const auto c = hn::LoadU(d, &panel.terms[pairs.slots[first + i]].step);
    joint[i] = hn::ConcatUpperLower(d, hn::Add(x, c), hn::Mul(x, c));
  }
  const auto products_even = hn::InterleaveLower(d, joint[0], joint[2]);
  const auto products_odd = hn::InterleaveLower(d, joint[1], joint[3]);
  const auto sums_even = hn::InterleaveUpper(d, joint[0], joint[2]);
  const auto sums_odd = hn::InterleaveUpper(d, joint[1], joint[3]);
  const auto margins = hn::InterleaveUpper(d, products_even, products_odd);
  const auto lower =
      hn::NegMulAdd(hn::InterleaveLower(d, products_even, products_odd), hn::ConvertTo(d, dots),
                    hn::Sub(hn::InterleaveLower(d, sums_even, sums_odd), margins));
  const auto range =
      hn::Add(hn::Add(margins, margins), hn::InterleaveUpper(d, sums_even, sums_odd));
  hn::StoreU(lower, d, &pairs.lower[first]);
  hn::StoreU(hn::Add(lower, range), d, &pairs.upper[first]);
}

template <class Dot>
void bound_pairs(ByteRows rows, const BytePanel& panel, BytePairs& pairs) {
  const PairTag d;
  const hn::Repartition<std::uint8_t, PairTag> d8;
  constexpr std::size_t start_words = ByteFormat::granule / 4;
  constexpr std::size_t step = 4 * hn::MaxLanes(PairTag());
  const std::size_t width = panel.format.width;
  const std::size_t span = panel.format.span;
  for (std::size_t spare = pairs.count; spare % 4 != 0; ++spare) {
    pairs.rows[spare] = pairs.rows[spare - 1];
    pairs.slots[spare] = pairs.slots[spare - 1];
  }
  for (std::size_t first = 0; first < pairs.count; first += 4) {
    std::array<const std::uint8_t*, 4> x;
    std::array<const std::int32_t*, 4> c;
    std::array<hn::Vec<PairTag>, 4> totals;
    for (std::size_t i = 0; i < 4; ++i) {
      x[i] = rows.bytes + pairs.rows[first + i] * width;
      c[i] = &panel.rows[pairs.slots[first + i] * panel.row_words];
      totals[i] = hn::Zero(d);
    }
    for (std::size_t at = 0; at < width;) {
      std::array<hn::Vec<PairTag>, 4> sums;
      for (std::size_t i = 0; i < 4; ++i) {
        sums[i] = hn::Load(d, c[i] + at / 4);
        c[i] += start_words;
      }
      for (const std::size_t end = std::min(width, at + span); at < end; at += step) {
#pragma GCC unroll 4
        for (std::size_t i = 0; i < 4; ++i) {
          const auto* base = reinterpret_cast<const std::uint8_t*>(c[i]);
          sums[i] = Dot::add(sums[i], hn::BitCast(d, hn::LoadU(d8, x[i] + at)),
                             hn::BitCast(d, hn::Load(d8, base + at)));
        }
      }
      for (std::size_t i = 0; i < 4; ++i) totals[i] = hn::Add(totals[i], widened<Dot>(sums[i]));
    }
    finish_pairs(add_across(totals), rows, panel, pairs, first);
  }
}

/// The dot products of four rows with each of two slots, along the rows. Meanwhile it fetches a
/// row that is to come.
template <class Dot>
HWY_INLINE auto dots_along(const std::array<const std::uint8_t*, 4>& x,
                           std::array<const std::int32_t*, 2> c, const ByteFormat& format,
                           const std::uint8_t* coming) {
  const PairTag d;
  const hn::Repartition<std::uint8_t, PairTag> d8;
  const hn::FixedTag<std::int32_t, 4> d4;
  std::array totals{hn::Zero(d4), hn::Zero(d4)};
  for (std::size_t at = 0; at < format.width;) {
    std::array<hn::Vec<PairTag>, 4> low;
    std::array<hn::Vec<PairTag>, 4> high;
    for (std::size_t i = 0; i < 4; ++i) {
      low[i] = hn::Load(d, c[0] + at / 4);
      high[i] = hn::Load(d, c[1] + at / 4);
    }
    for (const std::int32_t*& words : c) words += ByteFormat::granule / 4;
    for (const std::size_t end = std::min(format.width, at + format.span); at < end;
         at += hn::Lanes(d8)) {
      __builtin_prefetch(coming + at);
      const auto first =
          hn::BitCast(d, hn::Load(d8, reinterpret_cast<const std::uint8_t*>(c[0]) + at));
      const auto second =
          hn::BitCast(d, hn::Load(d8, reinterpret_cast<const std::uint8_t*>(c[1]) + at));
#pragma GCC unroll 4
      for (std::size_t i = 0; i < 4; ++i) {
        const auto row = hn::BitCast(d, hn::LoadU(d8, x[i] + at));
        low[i] = Dot::add(low[i], row, first);
        high[i] = Dot::add(high[i], row, second);
      }
    }
    for (std::size_t i = 0; i < 4; ++i) {
      low[i] = widened<Dot>(low[i]);
      high[i] = widened<Dot>(high[i]);
    }
    totals = {hn::Add(totals[0], add_across(low)), hn::Add(totals[1], add_across(high))};
  }
  return totals;
}

/// For a few slots, which would leave lanes idle and need a broadcast for every product.
template <class Dot>
void list_along(ByteRows rows, std::span<const std::uint32_t> picks, const BytePanel& panel,
                const float* limits, BytePairs& pairs) {
  const hn::FixedTag<float, 4> d;
  const auto pick = [&](std::size_t i) { return picks[std::min(i, picks.size() - 1)]; };
  for (std::size_t first = 0; first < picks.size(); first += 4) {
    std::array<const std::uint8_t*, 4> x;
    std::array<std::array<float, 4>, 4> own;
    for (std::size_t i = 0; i < 4; ++i) {
      const ByteRows row = rows.from(pick(first + i));
      x[i] = row.bytes;
      own[0][i] = row.terms->step;
      own[1][i] = row.terms->margin;
      own[2][i] = row.terms->half;
      own[3][i] = limits[pick(first + i)];
    }
    // Four bits for each slot, one for each row.
    std::uint64_t within = 0;
    for (std::size_t slot = 0; slot < panel.count; slot += 2) {
      const std::array slots{slot, std::min(slot + 1, panel.count - 1)};
      const auto dots = dots_along<Dot>(
          x, {&panel.rows[slots[0] * panel.row_words], &panel.rows[slots[1] * panel.row_words]},
          panel.format, rows.from(pick(first + 8 + slot / 2 % 4)).bytes);
      for (std::size_t v = 0; v < 2; ++v) {
        const ByteTerms& c = panel.terms[slots[v]];
        const auto rest = hn::NegMulAdd(hn::LoadU(d, own[1].data()), hn::Set(d, c.margin),
                                        hn::Add(hn::LoadU(d, own[2].data()), hn::Set(d, c.half)));
        const auto lower = hn::NegMulAdd(hn::Mul(hn::LoadU(d, own[0].data()), hn::Set(d, c.step)),
                                         hn::ConvertTo(d, dots[v]), rest);
        std::uint64_t bits = 0;
        hn::StoreMaskBits(d, hn::Le(lower, hn::LoadU(d, own[3].data())),
                          reinterpret_cast<std::uint8_t*>(&bits));
        within |= bits << 4 * slots[v];
      }
    }
    if (within == 0) continue;
    pairs.make_room(4 * panel.count);
    for (std::size_t i = 0; i < std::min<std::size_t>(4, picks.size() - first); ++i) {
      for (std::uint64_t bits = within >> i & 0x1111111111111111; bits != 0; bits &= bits - 1)
        pairs.add(picks[first + i], std::countr_zero(bits) / 4);
    }
  }
}

template <class Dot>
void list_within(ByteRows rows, std::span<const std::uint32_t> picks, const BytePanel& panel,
                 ByteLimits limits, BytePairs& pairs) {
  if (limits.of_rows != nullptr && panel.count <= 16 && rows.width >= 256)
    return list_along<Dot>(rows, picks, panel, limits.of_rows, pairs);
  const hn::RebindToFloat<SumTag> d;
  constexpr std::size_t together = ByteScorer::rows_together;
  const std::size_t stride = (panel.count + lanes - 1) / lanes * lanes;
  const auto scores = aligned_scratch<float>(together * stride);
  const auto far = hn::Set(d, std::numeric_limits<float>::max());
  for (std::size_t first = 0; first < picks.size(); first += together) {
    const std::span some = picks.subspan(first, std::min(together, picks.size() - first));
    bound_some<Dot>(rows, some, picks.subspan(first + some.size()), panel, scores.get(), stride);
    pairs.make_room(some.size() * stride);
    for (std::size_t i = 0; i < some.size(); ++i) {
      const auto own = hn::Set(d, limits.of_rows != nullptr ? limits.of_rows[some[i]] : 0);
      for (std::size_t slot = 0; slot < stride; slot += lanes) {
        const auto limit = limits.of_slots != nullptr ? hn::LoadU(d, limits.of_slots + slot) : own;
        const auto within = hn::Le(hn::Load(d, &scores[i * stride + slot]), hn::Min(limit, far));
        if (hn::AllFalse(d, within)) [[likely]]
          continue;
        std::uint64_t bits = 0;
        hn::StoreMaskBits(d, within, reinterpret_cast<std::uint8_t*>(&bits));
        for (; bits != 0; bits &= bits - 1) pairs.add(some[i], slot + std::countr_zero(bits));
      }
    }
  }
}

template <class... Dots>
std::vector<ByteScorer> runnable(std::tuple<Dots...> /*dots*/) {
  std::vector<ByteScorer> scorers;
  ((Dots::runs_here() ? scorers.push_back({Dots::name, Dots::narrow, Dots::bias, lanes,
                                           bound_all<Dots>, list_within<Dots>, bound_pairs<Dots>})
                      : void()),
   ...);
  return scorers;
}

}  // namespace

std::span<const ByteScorer> byte_scorer_table() {
  static const std::vector<ByteScorer> table = runnable(ByteDots());
  return table;
}
#else
std::span<const ByteScorer> byte_scorer_table() { return {}; }
#endif

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(byte_scorer_table);

std::span<const ByteScorer> byte_scorers() { return HWY_DYNAMIC_DISPATCH(byte_scorer_table)(); }

}  // namespace coexec
#endif
