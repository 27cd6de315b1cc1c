#include "kernels/kmeans/yinyang.hpp"

#include <bit>
#include <utility>

#include "kernels/common/simd.hpp"
#include "kernels/kmeans/row_list.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/kmeans/yinyang.cpp"
#include <hwy/foreach_target.h>

#include "kernels/kmeans/group_scores-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace coexec::HWY_NAMESPACE {
namespace {

using BoundTag = hn::CappedTag<Bound, block_rows>;

/// Above this part of the pairs, gathering rows by group costs more than it skips.
constexpr double dense_above = 0.75;

HWY_INLINE ScorePair operator+(ScorePair a, ScorePair b) {
  return {hn::Add(a[0], b[0]), hn::Add(a[1], b[1])};
}

HWY_INLINE void store_bounds(Scores bounds, Bound* out) {
  const hn::Rebind<Bound, ScoreTag> d16;
  hn::StoreU(hn::DemoteTo(d16, bounds), d16, out);
}

class Yinyang {
 public:
  Yinyang(const Panel& panel, const Batch& batch)
      : panel_(panel), batch_(batch), bounder_(panel), tile_(panel.words) {}

  std::size_t run(bool warm, std::vector<std::uint32_t>& doubtful) {
    const std::size_t pairs = batch_.count * panel_.groups;
    const auto dense_pairs = static_cast<std::size_t>(dense_above * static_cast<double>(pairs));
    std::size_t open = warm ? loosen() : pairs;
    if (open <= dense_pairs && panel_.groups == 1) {
      search_every_group<false>(active_);
    } else if (open <= dense_pairs || (warm && panel_.groups > 1 && open < pairs - pairs / 16)) {
      tighten();
      open = for_open_groups(dense_pairs, [&](std::size_t group) HWY_ATTR { screen(group); });
      if (open <= dense_pairs) contest();
    }
    if (open > dense_pairs) search_every_group<true>(AllRows{batch_.count});

    list_active();
    for (std::size_t i = 0; i < active_.size(); ++i) doubtful.push_back(active_[i]);
    return open > dense_pairs ? pairs : open;
  }

 private:
  /// A row's best so far: its score, then its group, then the lower bound of that group's others.
  /// The least of several is found without a branch.
  using Standing = std::int64_t;

  HWY_INLINE ScorePair lower(ScorePair scores) const {
    return {bounder_.lower(ScoreTag(), scores[0]), bounder_.lower(ScoreTag(), scores[1])};
  }
  HWY_INLINE ScorePair upper(ScorePair scores) const {
    return {bounder_.upper(ScoreTag(), scores[0]), bounder_.upper(ScoreTag(), scores[1])};
  }

  /// The rows of the block at `first` for which one of `groups` is open.
  HWY_INLINE std::uint32_t open_bits(std::size_t first, Range groups) const {
    const BoundTag d;
    const Bound* block = &batch_.upper(first);
    std::uint32_t bits = 0;
    for (std::size_t at = 0; at < block_rows; at += hn::Lanes(d)) {
      auto least = hn::Set(d, unbounded);
      for (std::size_t group = groups.begin; group < groups.end; ++group) {
        least = hn::Min(least, hn::LoadU(d, block + (group + 1) * block_rows + at));
      }
      bits |= not_above(least, hn::LoadU(d, block + at)) << at;
    }
    return bits & live_bits(first);
  }

  static HWY_INLINE std::uint32_t not_above(hn::Vec<BoundTag> lower, hn::Vec<BoundTag> upper) {
    const BoundTag d;
    std::uint64_t bits = 0;
    hn::StoreMaskBits(d, hn::Eq(hn::SaturatedSub(lower, upper), hn::Zero(d)),
                      reinterpret_cast<std::uint8_t*>(&bits));
    return static_cast<std::uint32_t>(bits);
  }

  HWY_INLINE std::uint32_t live_bits(std::size_t first) const {
    return batch_.count - first >= block_rows ? ~0U : (1U << (batch_.count - first)) - 1;
  }

  void list_active() {
    active_.clear();
    for (std::size_t first = 0; first < batch_.count; first += block_rows) {
      if (const std::uint32_t bits = open_bits(first, {0, panel_.groups})) {
        active_.append(first, bits);
      }
    }
    active_.pad();
  }

  /// Moves the bounds by what the centroids have moved, lists the rows with an open group, and
  /// returns about how many groups are open.
  HWY_NOINLINE std::size_t loosen() {
    const BoundTag d;
    const std::size_t groups = panel_.groups;
    const Bound* group_drift = panel_.group_drift.data();
    std::array<Bound, batch_rows> growth;
    const std::size_t whole = batch_.count - batch_.count % QuantisedTile::lanes;
    for (std::size_t row = 0; row < whole; row += QuantisedTile::lanes) {
      store_bounds(look_up(panel_.own_drift, hn::LoadU(ScoreTag(), batch_.labels + row)),
                   &growth[row]);
    }
    for (std::size_t row = whole; row < batch_.count || row % block_rows != 0; ++row) {
      growth[row] = row < batch_.count ? panel_.own_drift[batch_.labels[row]] : 0;
    }

    std::size_t open = 0;
    for (std::size_t first = 0; first < batch_.count; first += block_rows) {
      Bound* block = &batch_.upper(first);
      std::uint32_t bits = 0;
      for (std::size_t at = 0; at < block_rows; at += hn::Lanes(d)) {
        const auto own =
            hn::SaturatedAdd(hn::LoadU(d, block + at), hn::LoadU(d, &growth[first + at]));
        hn::StoreU(own, d, block + at);
        auto least = hn::Set(d, unbounded);
        for (std::size_t group = 0; group < groups; ++group) {
          Bound* stored = block + (group + 1) * block_rows + at;
          const auto other = hn::SaturatedSub(hn::LoadU(d, stored), hn::Set(d, group_drift[group]));
          hn::StoreU(other, d, stored);
          least = hn::Min(least, other);
          open += hn::CountTrue(d, hn::Eq(hn::SaturatedSub(other, own), hn::Zero(d)));
        }
        bits |= not_above(least, own) << at;
      }
      active_.append(first, bits & live_bits(first));
    }
    active_.pad();
    return open;
  }

  /// Calls `use(first, count)` with each tile of `rows` loaded. A list's tiles are whole, which
  /// lets the loops over them be unrolled.
  template <bool from_memory, class List, class Use>
  HWY_INLINE void for_tiles(const List& rows, Use use) {
    const std::size_t words = panel_.words;
    const auto row_at = [&, base = batch_.words](std::size_t i) { return base + rows[i] * words; };
    const auto prefetch = [&](std::size_t first) {
      if (!from_memory || first >= rows.size()) return;
      if constexpr (std::same_as<List, AllRows>) {
        return prefetch_bytes(
            row_at(first),
            std::min<std::size_t>(QuantisedTile::rows * words * sizeof(QuantisedWord), 8192));
      }
      for (std::size_t i = first; i < std::min(rows.size(), first + QuantisedTile::rows); ++i) {
        prefetch_row(row_at(i), words * sizeof(QuantisedWord));
      }
    };
    prefetch(0);
    prefetch(QuantisedTile::rows);
    for (std::size_t first = 0; first < rows.size(); first += QuantisedTile::rows) {
      const std::size_t count = std::same_as<List, RowList>
                                    ? QuantisedTile::rows
                                    : std::min(QuantisedTile::rows, rows.size() - first);
      tile_.load(count, [&](std::size_t i) { return row_at(first + i); });
      prefetch(first + 2 * QuantisedTile::rows);
      use(first, count);
    }
  }

  /// Where the upper bounds of a tile of `rows` are, from that of row 0.
  HWY_INLINE Lanes offsets(const RowList& rows, std::size_t first) const {
    const ScoreTag d;
    ScorePair pair;
    for (std::size_t half = 0; half < 2; ++half) {
      const Scores row =
          hn::PromoteTo(d, hn::LoadU(hn::Rebind<std::uint16_t, ScoreTag>(),
                                     rows.data() + first + half * QuantisedTile::lanes));
      const Scores block = hn::AndNot(hn::Set(d, block_rows - 1), row);
      pair[half] =
          hn::Add(row, hn::Mul(block, hn::Set(d, static_cast<std::int32_t>(batch_.groups))));
    }
    return lanes_of(pair);
  }

  static HWY_INLINE void scatter(const Lanes& bounds, Bound* base, const Lanes& offsets) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < QuantisedTile::rows; ++i)
      base[offsets[i]] = static_cast<Bound>(bounds[i]);
  }

  /// `adjacent` rows store their lower bounds as vectors. Others must have only one group.
  template <bool adjacent, class List>
  HWY_NOINLINE void search_every_group(const List& rows) {
    const ScoreTag d;
    for_tiles<true>(rows, [&](std::size_t first, std::size_t count) HWY_ATTR {
      const ScorePair parts = row_parts(tile_, panel_);
      TopTwo top{{hn::Set(d, no_score), hn::Set(d, no_score)}, {hn::Zero(d), hn::Zero(d)}};
      ScorePair winner{hn::Zero(d), hn::Zero(d)};
      for (std::size_t group = 0; group < panel_.groups; ++group) {
        const TopTwo found = score_group(tile_, panel_, group);
        for (std::size_t half = 0; half < 2; ++half) {
          const auto wins = hn::Lt(found.best[half], top.best[half]);
          top.best[half] = hn::Min(found.best[half], top.best[half]);
          top.second[half] = hn::IfThenElse(wins, found.second[half], top.second[half]);
          winner[half] =
              hn::IfThenElse(wins, hn::Set(d, static_cast<std::int32_t>(group)), winner[half]);
          if (!adjacent || panel_.groups == 1) continue;
          store_bounds(bounder_.lower(d, hn::Add(found.best[half], parts[half])),
                       &batch_.lower(first + half * QuantisedTile::lanes, group));
        }
      }
      settle_tile<adjacent>(rows, first, count, winner, {top.best + parts, top.second + parts});
    });
  }

  /// The labels of these scores of these groups. One that is out of range loses its upper bound.
  HWY_INLINE ScorePair winners(ScorePair groups, ScorePair scores, ScorePair& uppers) const {
    const ScoreTag d;
    ScorePair labels;
    for (std::size_t half = 0; half < 2; ++half) {
      const Scores base =
          hn::Mul(groups[half], hn::Set(d, static_cast<std::int32_t>(panel_.group_size)));
      labels[half] = look_up(panel_.labels,
                             hn::Add(base, hn::And(scores[half], hn::Set(d, panel_.index_mask))));
      if (panel_.any_out_of_range)
        uppers[half] = hn::Or(uppers[half], look_up(panel_.out_of_range, labels[half]));
    }
    return labels;
  }

  /// `top` has the whole scores of each row's best group, which is `winner`.
  template <bool adjacent, class List>
  HWY_INLINE void settle_tile(const List& rows, std::size_t first, std::size_t count,
                              ScorePair winner, TopTwo top) const {
    const ScoreTag d;
    const Batch batch = batch_;
    ScorePair uppers = upper(top.best);
    const ScorePair lowers = lower(top.second);
    const ScorePair labels = winners(winner, top.best, uppers);
    if (adjacent && count == QuantisedTile::rows) {
      for (std::size_t half = 0; half < 2; ++half) {
        const std::size_t row = first + half * QuantisedTile::lanes;
        hn::StoreU(labels[half], d, batch.labels + row);
        store_bounds(uppers[half], &batch.upper(row));
        if (batch.groups == 1) store_bounds(lowers[half], &batch.lower(row, 0));
      }
      if (batch.groups == 1) return;
      const Lanes groups = lanes_of(winner);
      const Lanes lower_lanes = lanes_of(lowers);
      Bound* tile = &batch.lower(first, 0);
      for (std::size_t i = 0; i < count; ++i)
        tile[groups[i] * block_rows + i] = static_cast<Bound>(lower_lanes[i]);
      return;
    }
    const std::array lanes{lanes_of(labels), lanes_of(uppers), lanes_of(lowers), lanes_of(winner)};
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t row = rows[first + i];
      batch.labels[row] = lanes[0][i];
      Bound* bounds = &batch.upper(row);
      *bounds = static_cast<Bound>(lanes[1][i]);
      bounds[(lanes[3][i] + 1) * block_rows] = static_cast<Bound>(lanes[2][i]);
    }
  }

  HWY_INLINE Lanes labels_of(const RowList& rows, std::size_t first) const {
    Lanes labels;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < QuantisedTile::rows; ++i)
      labels[i] = batch_.labels[rows[first + i]];
    return labels;
  }

  /// Measures the active rows against their own centroids, which closes many groups.
  HWY_NOINLINE void tighten() {
    QuantisedTile own(panel_.words);
    for_tiles<true>(active_, [&](std::size_t first, std::size_t count) HWY_ATTR {
      const Lanes labels = labels_of(active_, first);
      Lanes centroid_parts;
      own.load(count, [&](std::size_t i) {
        const std::size_t slot = panel_.slot_of[labels[i]];
        centroid_parts[i] = panel_.half_norms[slot];
        return &panel_.negated[slot * panel_.words];
      });
      Lanes uppers =
          lanes_of(upper(dot(tile_, own) + row_parts(tile_, panel_) + pair_of(centroid_parts)));
      for (std::size_t i = 0; panel_.any_out_of_range && i < count; ++i)
        uppers[i] |= panel_.out_of_range[labels[i]];
      scatter(uppers, &batch_.upper(0), offsets(active_, first));
    });
  }

  /// Calls `use(group)` with the group's open rows listed. Returns how many pairs are open, and
  /// does nothing more if they are above `most`.
  template <class Use>
  HWY_NOINLINE std::size_t for_open_groups(std::size_t most, Use use) {
    const std::size_t blocks = (batch_.count + block_rows - 1) / block_rows;
    const auto bits = aligned_scratch<std::uint32_t>(blocks * panel_.groups);
    std::size_t open = 0;
    for (std::size_t block = 0; block < blocks; ++block) {
      for (std::size_t group = 0; group < panel_.groups; ++group) {
        bits[group * blocks + block] = open_bits(block * block_rows, {group, group + 1});
        open += hwy::PopCount(bits[group * blocks + block]);
      }
    }
    if (open > most) return open;

    for (std::size_t group = 0; group < panel_.groups; ++group) {
      listed_.clear();
      for (std::size_t block = 0; block < blocks; ++block) {
        listed_.append(block * block_rows, bits[group * blocks + block]);
      }
      listed_.pad();
      use(group);
    }
    return open;
  }

  /// Makes the listed rows' lower bounds tight. Most rows keep their centroid, and need no more.
  HWY_NOINLINE void screen(std::size_t group) {
    for_tiles<false>(listed_, [&](std::size_t first, std::size_t /*count*/) HWY_ATTR {
      const ScorePair least =
          least_of_others(tile_, panel_, group, pair_of(labels_of(listed_, first)));
      scatter(lanes_of(lower(least + row_parts(tile_, panel_))), &batch_.lower(0, group),
              offsets(listed_, first));
    });
  }

  /// Finds the winner for each row that is still open, among its open groups and its own.
  HWY_NOINLINE void contest() {
    list_active();
    if (active_.size() == 0) return;
    for (std::size_t i = 0; i < active_.size(); ++i) {
      standings_[active_[i]] = std::numeric_limits<Standing>::max();
      batch_.lower(active_[i], panel_.group_of[batch_.labels[active_[i]]]) = 0;
    }
    for_open_groups(batch_.count * panel_.groups,
                    [&](std::size_t group) HWY_ATTR { search_group(group); });
    crown();
  }

  void search_group(std::size_t group) {
    for_tiles<false>(listed_, [&](std::size_t first, std::size_t count) HWY_ATTR {
      const ScorePair parts = row_parts(tile_, panel_);
      const TopTwo top = score_group(tile_, panel_, group);
      const Lanes best = lanes_of(top.best + parts);
      const Lanes lowers = lanes_of(lower(top.best + parts));
      const Lanes seconds = lanes_of(lower(top.second + parts));
      const Batch batch = batch_;
      for (std::size_t i = 0; i < count; ++i) {
        const std::size_t row = listed_[first + i];
        batch.lower(row, group) = static_cast<Bound>(lowers[i]);
        const Standing found =
            Standing{best[i]} << 32 | static_cast<Standing>(group << 16) | seconds[i];
        standings_[row] = std::min(standings_[row], found);
      }
    });
  }

  /// Gives each active row to the centroid that stands best.
  void crown() {
    const Batch batch = batch_;
    for (std::size_t first = 0; first < active_.size(); first += QuantisedTile::rows) {
      const std::size_t count = std::min(QuantisedTile::rows, active_.size() - first);
      Lanes scores{};
      Lanes groups{};
      for (std::size_t i = 0; i < count; ++i) {
        const std::size_t row = active_[first + i];
        scores[i] = static_cast<std::int32_t>(standings_[row] >> 32);
        groups[i] = static_cast<std::uint16_t>(standings_[row] >> 16);
        batch.lower(row, groups[i]) = static_cast<Bound>(standings_[row]);
      }
      ScorePair uppers = upper(pair_of(scores));
      const Lanes labels = lanes_of(winners(pair_of(groups), pair_of(scores), uppers));
      const Lanes upper_lanes = lanes_of(uppers);
      for (std::size_t i = 0; i < count; ++i) {
        batch.labels[active_[first + i]] = labels[i];
        batch.upper(active_[first + i]) = static_cast<Bound>(upper_lanes[i]);
      }
    }
  }

  const Panel& panel_;
  const Batch batch_;
  const Bounder bounder_;
  QuantisedTile tile_;
  RowList active_;
  RowList listed_;
  std::array<Standing, batch_rows> standings_;
};

std::size_t assign(const Panel& panel, const Batch& batch, bool warm,
                   std::vector<std::uint32_t>& doubtful) {
  return Yinyang(panel, batch).run(warm, doubtful);
}

void shortlist(const Panel& panel, const Batch& batch, std::size_t row,
               std::vector<Label>& candidates) {
  const ScoreTag d;
  const QuantisedWord* x = batch.words + row * panel.words;
  const std::int32_t row_part = dot_along(d, x, x, panel.words) / 2;
  const Bound upper = batch.upper(row);
  // A centroid whose score is above this has a lower bound above the upper one. The halvings take
  // up to 1 off a score, and 1 is to spare.
  const double reach = upper + static_cast<double>(panel.slack);
  const double limit = reach * reach / 2 + 2 - row_part;
  candidates.push_back(batch.labels[row]);
  for (std::size_t group = 0; group < panel.groups; ++group) {
    if (batch.lower(row, group) > upper) continue;
    for (std::size_t slot = panel.slots(group).begin; slot < panel.slots(group).end; ++slot) {
      const std::int32_t score =
          panel.half_norms[slot] + dot_along(d, x, &panel.negated[slot * panel.words], panel.words);
      if (panel.labels[slot] != batch.labels[row] && (score <= limit || upper == unbounded)) {
        candidates.push_back(panel.labels[slot]);
      }
    }
  }
}

}  // namespace

const YinyangKernels& yinyang_table() {
  static constexpr YinyangKernels table{assign, shortlist};
  return table;
}

}  // namespace coexec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace coexec {

HWY_EXPORT(yinyang_table);

const YinyangKernels& yinyang_kernels() { return HWY_DYNAMIC_DISPATCH(yinyang_table)(); }

}  // namespace coexec
#endif
