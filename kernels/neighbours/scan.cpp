#include "kernels/neighbours/scan.hpp"

#include <bit>

#include "kernels/common/random.hpp"
#include "kernels/common/simd.hpp"
#include "kernels/distance/list.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/neighbours/scan.cpp"
#include <hwy/foreach_target.h>

#include "kernels/scorers/cpu/score-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
namespace {

/// Calls `use(tile, its queries, some base rows)` for every pair. A block of the base meets all the
/// tiles while it is in the cache. Blocks come in a scattered order, or in a sorted file each would
/// be nearer than the last.
template <class Use>
HWY_INLINE void for_blocks(QuantisedRows queries, QuantisedRows base, Use use) {
  std::vector<QuantisedWord> negated(QuantisedTile::rows * queries.width);
  std::vector<QuantisedTile> tiles;
  for (std::size_t first = 0; first < queries.count; first += QuantisedTile::rows) {
    const std::size_t count = std::min(QuantisedTile::rows, queries.count - first);
    for (std::size_t at = 0; at < count * queries.width; ++at) {
      const auto word = static_cast<std::uint32_t>(queries.words[first * queries.width + at]);
      negated[at] = static_cast<QuantisedWord>((-word & 0xffff) | -(word >> 16) << 16);
    }
    tiles.emplace_back(queries.width).load(count, [&](std::size_t i) {
      return &negated[i * queries.width];
    });
  }
  const std::size_t block = std::clamp<std::size_t>(16384 / base.width / 40, 1, 6) * 40;
  const std::size_t blocks = (base.count + block - 1) / block;
  const std::size_t stride = scattering_stride(blocks);
  for (std::size_t turn = 0; turn < blocks; ++turn) {
    const std::size_t begin = turn * stride % blocks * block;
    for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
      use(tiles[tile],
          Range{tile * QuantisedTile::rows,
                std::min(queries.count, (tile + 1) * QuantisedTile::rows)},
          Range{begin, std::min(base.count, begin + block)});
    }
  }
}

/// Limits for scores that lack the queries' parts. Spare lanes and queries out of range reach none.
template <class Limit>
HWY_INLINE ScorePair lane_limits(QuantisedRows queries, Range some, Limit limit) {
  Lanes lanes;
  lanes.fill(std::numeric_limits<std::int32_t>::min());
  for (std::size_t query = some.begin; query < some.end; ++query) {
    const std::int32_t part = queries.half_norms[query];
    if (part != out_of_range_norm)
      lanes[query - some.begin] = std::min(limit(query), out_of_range_norm - 1) - part + 1;
  }
  return pair_of(lanes);
}

HWY_INLINE std::uint64_t bits_below(Scores scores, Scores limits) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(ScoreTag(), hn::Lt(scores, limits), reinterpret_cast<std::uint8_t*>(&bits));
  return bits;
}

void shortlist(QuantisedRows queries, QuantisedRows base, Shortlists& lists) {
  struct Hit {
    Lanes scores;
    std::uint64_t lanes;
    std::size_t row;
  };
  // Limits fall fast at first, so they are read again after this many rows.
  constexpr std::size_t rows_per_limit = 40;
  std::array<Hit, rows_per_limit> hits;
  for_blocks(queries, base, [&](const QuantisedTile& tile, Range some, Range rows) HWY_ATTR {
    const auto current = [&](std::size_t query) { return lists.limits[query]; };
    ScorePair limits = lane_limits(queries, some, current);
    for (std::size_t begin = rows.begin; begin < rows.end; begin += rows_per_limit) {
      std::size_t found = 0;
      score_points(tile, base.words + begin * base.width, base.half_norms + begin,
                   std::min(rows_per_limit, rows.end - begin),
                   [&](std::size_t first, const auto& low, const auto& high) HWY_ATTR {
                     ScorePair least{low[0], high[0]};
                     for (std::size_t c = 1; c < low.size(); ++c)
                       least = {hn::Min(least[0], low[c]), hn::Min(least[1], high[c])};
                     if (hn::AllFalse(ScoreTag(), hn::Or(hn::Lt(least[0], limits[0]),
                                                         hn::Lt(least[1], limits[1]))))
                       return;
                     for (std::size_t c = 0; c < low.size(); ++c) {
                       Hit& hit = hits[found];
                       hn::StoreU(low[c], ScoreTag(), hit.scores.data());
                       hn::StoreU(high[c], ScoreTag(), hit.scores.data() + QuantisedTile::lanes);
                       hit.lanes = bits_below(low[c], limits[0]) | bits_below(high[c], limits[1])
                                                                       << QuantisedTile::lanes;
                       hit.row = begin + first + c;
                       found += hit.lanes != 0 ? 1 : 0;
                     }
                   });
      bool pruned = false;
      for (const Hit& hit : std::span(hits).first(found)) {
        for (std::uint64_t lanes = hit.lanes; lanes != 0; lanes &= lanes - 1) {
          const std::size_t query = some.begin + std::countr_zero(lanes);
          const Shortlists::Entry score =
              std::max(0, hit.scores[query - some.begin] + queries.half_norms[query]);
          lists.entries[query * lists.room + lists.sizes[query]] = score << 32 | hit.row;
          if (++lists.sizes[query] < lists.room) continue;
          lists.prune(query);
          pruned = true;
        }
      }
      if (pruned) limits = lane_limits(queries, some, current);
    }
  });
}

template <std::size_t levels>
void count_levels(QuantisedRows queries, QuantisedRows base, std::span<const std::int32_t> whole,
                  std::uint32_t* counts) {
  const ScoreTag d;
  for_blocks(queries, base, [&](const QuantisedTile& tile, Range some, Range rows) HWY_ATTR {
    std::array<ScorePair, levels> limits;
    std::array<ScorePair, levels> sums;
    for (std::size_t level = 0; level < levels; ++level) {
      limits[level] =
          lane_limits(queries, some, [&](std::size_t /*query*/) { return whole[level]; });
      sums[level] = {hn::Zero(d), hn::Zero(d)};
    }
    score_points(
        tile, base.words + rows.begin * base.width, base.half_norms + rows.begin, rows.size(),
        [&](std::size_t /*first*/, const auto& low, const auto& high) HWY_ATTR {
          for (std::size_t level = 0; level < levels; ++level) {
            for (std::size_t c = 0; c < low.size(); ++c) {
              sums[level] = {
                  hn::Sub(sums[level][0], hn::VecFromMask(d, hn::Lt(low[c], limits[level][0]))),
                  hn::Sub(sums[level][1], hn::VecFromMask(d, hn::Lt(high[c], limits[level][1])))};
            }
          }
        });
    for (std::size_t level = 0; level < levels; ++level) {
      const Lanes found = lanes_of(sums[level]);
      for (std::size_t i = 0; i < some.size(); ++i)
        counts[(some.begin + i) * level_count + level] += found[i];
    }
  });
}

void count(QuantisedRows queries, QuantisedRows base, std::span<const std::int32_t> limits,
           std::uint32_t* counts) {
  (limits.size() == 1 ? count_levels<1> : count_levels<level_count>)(queries, base, limits, counts);
}

void half_norms(const QuantisedWord* words, std::size_t count, std::size_t width,
                std::int32_t* out) {
  for (std::size_t row = 0; row < count; ++row, words += width)
    out[row] = dot_along(ScoreTag(), words, words, width) / 2;
}

}  // namespace

const ScanKernels& scan_table() {
  static constexpr ScanKernels table{half_norms, shortlist, count};
  return table;
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(scan_table);

const ScanKernels& scan_kernels() { return HWY_DYNAMIC_DISPATCH(scan_table)(); }

}  // namespace coexec
#endif
