#include "kernels/kmeans/elkan.hpp"

#include <limits>

#include "kernels/distance/stored.hpp"

namespace coexec {
namespace {

template <Real T>
class Elkan {
 public:
  Elkan(const ByteCentroids<T>& packed, Rows<T> centroids, const ByteBatch<T>& batch)
      : packed_(packed),
        centroids_(centroids),
        batch_(batch),
        scorer_(*packed.whole.format.scorer),
        scale_(packed.scale),
        k_(centroids.count),
        slots_(packed.grouping.slots),
        open_(tile_rows * words()) {}

  Effort run() {
    for (first_ = 0; first_ < batch_.rows.count; first_ += tile_rows)
      assign_tile(std::min(batch_.rows.count, first_ + tile_rows));
    std::vector<Label> labels(hard_.size());
    StoredSelection<T>(batch_.rows, hard_).nearest(centroids_, labels.data(), nullptr);
    for (std::size_t i = 0; i < hard_.size(); ++i) batch_.labels[hard_[i]] = labels[i];
    effort_.pairs = batch_.rows.count * k_;
    effort_.doubt += hard_.size() * k_;
    return effort_;
  }

 private:
  using Picks = std::vector<std::uint32_t>;

  /// Enough that the few which need a step still fill its blocks.
  static constexpr std::size_t tile_rows = 8 * ByteScorer::rows_together;
  static constexpr float far = std::numeric_limits<float>::max();

  std::size_t words() const { return slots_ / 32; }
  std::uint32_t* open(std::size_t row) { return &open_[(row - first_) * words()]; }
  float& limit(std::size_t row) { return limits_[row - first_]; }
  Bound* lower(std::size_t row) const {
    return batch_.use == BoundUse::none ? nullptr : batch_.lower + row * packed_.grouping.groups;
  }

  /// How many lone pairs take as long as scoring every centroid on this many columns.
  std::size_t worth(std::size_t width) const {
    return k_ * all_cost(width) / pair_cost(packed_.whole.format.width);
  }

  void assign_tile(std::size_t end) {
    Picks rows = unsettled(end);
    if (batch_.labelled) tighten(rows, [&](std::size_t i) { return batch_.labels[rows[i]]; });
    listed_.clear();
    if (batch_.use == BoundUse::update) rows = open_by_bounds(rows);
    const std::size_t most = worth(packed_.whole.format.width);
    if (batch_.prefix.bytes != nullptr) {
      effort_.prefixed += rows.size() * k_;
      rows = open_by_scores(rows, batch_.prefix, packed_.prefix.value(), most);
      effort_.after_prefix += rows.size() * most;
    }
    rows = open_by_scores(rows, batch_.whole, packed_.whole, 4 + k_ / lone_pair_cost);
    for (const std::uint32_t row : rows) {
      hard_.push_back(row);
      if (batch_.use == BoundUse::none) continue;
      batch_.upper[row] = unbounded;
      std::fill_n(lower(row), packed_.grouping.groups, 0);
    }
    // So many pairs stay in the cache.
    const std::size_t most_pairs = 16384 + 2 * k_;
    for (std::size_t begin = 0, stop = 0; begin < listed_.size(); begin = stop) {
      for (std::size_t pairs = 0; stop < listed_.size() && pairs < most_pairs; ++stop)
        pairs += open_counts_[listed_[stop] - first_];
      decide(std::span(listed_).subspan(begin, stop - begin));
    }
  }

  void decide(std::span<const std::uint32_t> rows) {
    pairs_.clear();
    kernels_.list(open_.data(), words(), first_, rows, k_, pairs_);
    scorer_.bound_pairs(batch_.whole, packed_.whole, pairs_);
    measure(contenders());
    crown(rows);
  }

  /// Lists the row, or else adds it to `rest`.
  bool list_if_few(std::uint32_t row, std::size_t count, std::size_t most, Picks& rest) {
    open_counts_[row - first_] = count;
    (count <= most ? listed_ : rest).push_back(row);
    return count <= most;
  }

  /// Moves the upper bounds, and the lower ones of the rows that stay.
  Picks unsettled(std::size_t end) {
    Picks rows;
    for (std::size_t row = first_; row < end; ++row) {
      if (batch_.use == BoundUse::update) {
        Bound& upper = batch_.upper[row];
        upper = std::min<unsigned>(unbounded, upper + packed_.drift[batch_.labels[row]]);
        if (kernels_.stays_closed(lower(row), packed_.group_drift.data(), packed_.grouping.groups,
                                  upper)) {
          effort_.skipped += k_;
          continue;
        }
      }
      rows.push_back(static_cast<std::uint32_t>(row));
      limit(row) = far;
    }
    return rows;
  }

  /// Lowers each row's limit to the upper bound of its score for one centroid.
  template <class Guess>
  void tighten(std::span<const std::uint32_t> rows, Guess guess) {
    pairs_.clear();
    pairs_.make_room(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) pairs_.add(rows[i], guess(i));
    scorer_.bound_pairs(batch_.whole, packed_.whole, pairs_);
    for (std::size_t i = 0; i < rows.size(); ++i)
      limit(rows[i]) = std::min(limit(rows[i]), pairs_.upper[i]);
  }

  /// These two list the rows with few centroids open, and return the rest.
  Picks open_by_bounds(const Picks& rows) {
    // Scoring renews all of a row's bounds, and so saves later passes work. A prefix's are weaker.
    const std::size_t most = batch_.prefix.bytes != nullptr ? worth(batch_.prefix.width) * 4 / 5
                                                            : worth(batch_.whole.width) * 2 / 5;
    Picks rest;
    for (const std::uint32_t row : rows) {
      const Bound upper = std::min(batch_.upper[row], scale_.upper(limit(row)));
      const std::size_t count = kernels_.open_by_bounds(lower(row), packed_.drift.data(),
                                                        packed_.grouping, upper, open(row));
      const auto own = static_cast<std::size_t>(batch_.labels[row]);
      open(row)[own / 32] |= 1U << own % 32;
      if (list_if_few(row, count, most, rest)) effort_.skipped += k_ - count;
    }
    return rest;
  }

  Picks open_by_scores(const Picks& rows, ByteRows bytes, const BytePanel& panel,
                       std::size_t most) {
    constexpr std::size_t together = ByteScorer::rows_together;
    if (scores_.size() == 0 && !rows.empty()) {
      scores_ = SharedArray<float>(together * slots_);
      for (std::size_t i = 0; i < together; ++i) {
        std::fill(&scores_[i * slots_ + k_], &scores_[(i + 1) * slots_],
                  std::numeric_limits<float>::infinity());
      }
    }
    Picks rest;
    for (std::size_t at = 0; at < rows.size(); at += together) {
      const std::span some = std::span(rows).subspan(at, std::min(together, rows.size() - at));
      scorer_.bound_all(bytes, some, panel, scores_.data(), slots_);
      tighten(some, [&](std::size_t i) { return kernels_.least(&scores_[i * slots_], slots_); });
      for (std::size_t i = 0; i < some.size(); ++i) {
        const std::size_t count =
            kernels_.open_by_scores(&scores_[i * slots_], packed_.grouping, limit(some[i]),
                                    scale_.unit, lower(some[i]), open(some[i]));
        if (list_if_few(some[i], count, most, rest) && &panel != &packed_.whole)
          effort_.after_prefix += count;
      }
    }
    return rest;
  }

  /// The pairs that might be their row's nearest, where it has more than one, in order of rows.
  Picks contenders() {
    Picks found;
    const std::uint32_t* rows = pairs_.rows.data();
    const float* lower = pairs_.lower.data();
    for (std::uint32_t i = 0, end = pairs_.count; i < end; ++i) {
      if (lower[i] <= limit(rows[i])) [[unlikely]] {
        limit(rows[i]) = std::min(limit(rows[i]), pairs_.upper[i]);
        found.push_back(i);
      }
    }
    std::erase_if(found, [&](std::uint32_t i) { return lower[i] > limit(rows[i]); });
    std::array<std::uint32_t, tile_rows> rivals{};
    for (const std::uint32_t i : found) {
      ++rivals[rows[i] - first_];
      winners_[rows[i] - first_] = i;
    }
    std::uint32_t total = 0;
    for (std::uint32_t& count : rivals) count = count > 1 ? total += count : 0;
    Picks by_row(total);
    for (const std::uint32_t i : found) {
      if (std::uint32_t& end = rivals[rows[i] - first_]; end > 0) by_row[--end] = i;
    }
    return by_row;
  }

  /// The pairs that the definition measures get its tighter bounds.
  void measure(const Picks& doubtful) {
    Picks rows;
    std::vector<Label> labels;
    for (const std::uint32_t i : doubtful) {
      rows.push_back(pairs_.rows[i]);
      labels.push_back(pairs_.slots[i]);
    }
    std::vector<T> distances(rows.size());
    StoredSelection<T>(batch_.rows, rows).paired(centroids_, labels.data(), distances.data());
    effort_.doubt += rows.size() * lone_pair_cost;
    for (std::size_t at = 0, best = 0; at < rows.size(); ++at) {
      const float score = std::min(far, packed_.quantiser.score(distances[at]));
      pairs_.lower[doubtful[at]] = score * (1 - scale_.relative) - scale_.absolute;
      pairs_.upper[doubtful[at]] = score * (1 + scale_.relative) + scale_.absolute;
      if (rows[at] != rows[best] ||
          std::pair(distances[at], labels[at]) < std::pair(distances[best], labels[best]))
        best = at;
      winners_[rows[at] - first_] = doubtful[best];
    }
  }

  void crown(std::span<const std::uint32_t> rows) {
    for (const std::uint32_t row : rows) {
      const std::uint32_t winner = winners_[row - first_];
      batch_.labels[row] = pairs_.slots[winner];
      if (batch_.use != BoundUse::none) batch_.upper[row] = scale_.upper(pairs_.upper[winner]);
      pairs_.lower[winner] = far;
    }
    if (batch_.use == BoundUse::none) return;
    kernels_.fold(pairs_, packed_.group_of.data(), packed_.grouping.groups, scale_.unit,
                  batch_.lower);
  }

  const ByteCentroids<T>& packed_;
  Rows<T> centroids_;
  const ByteBatch<T> batch_;
  const ByteScorer& scorer_;
  const OpenSlotKernels& kernels_ = open_slot_kernels();
  const BoundScale scale_;
  std::size_t k_;
  std::size_t slots_;
  Effort effort_;
  Picks hard_;  ///< The rows for which the filter decides too little to be of use.
  SharedArray<float> scores_;

  // Of the tile.
  std::size_t first_ = 0;
  std::array<float, tile_rows> limits_{};  ///< No less than the score of the nearest centroid.
  std::vector<std::uint32_t> open_;
  std::array<std::size_t, tile_rows> open_counts_{};
  Picks listed_;
  std::array<std::uint32_t, tile_rows> winners_{};  ///< Of the listed rows, among the pairs.
  BytePairs pairs_;
};

}  // namespace

template <Real T>
Effort assign_wide(const ByteCentroids<T>& packed, Rows<T> centroids, const ByteBatch<T>& batch) {
  return Elkan<T>(packed, centroids, batch).run();
}

template Effort assign_wide(const ByteCentroids<float>&, Rows<float>, const ByteBatch<float>&);
template Effort assign_wide(const ByteCentroids<double>&, Rows<double>, const ByteBatch<double>&);

}  // namespace coexec
