// ORCA (Bay and Schwabacher, 2003). Rows are taken in a random order, in batches that double, and a
// row is dropped once the neighbours found so far show that it cannot be a leader. It looks first
// in the cells around it, which is enough for most rows, and then through ever more of all the
// rows. The few that survive get a full search, and raise the cutoff.
#include <atomic>
#include <utility>

#include "apps/knn/index.hpp"
#include "apps/outliers/by_tree.hpp"
#include "apps/outliers/cells.hpp"
#include "apps/outliers/leaders.hpp"
#include "apps/outliers/scan_order.hpp"
#include "apps/outliers/work.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/sort/piece.hpp"

namespace coexec::outliers {
namespace {

template <Real T>
class Scan {
 public:
  Scan(const Runtime& runtime, Rows<T> rows, const Extent<T>& extent, const Options& options)
      : runtime_(runtime),
        options_(options),
        cells_(runtime, rows, options.kernel, Random(options.seed).step(0)),
        rows_(cells_.rows()),
        index_(runtime, rows_, extent, options.kernel,
               {rows_, std::min(rows.count, likely_searches(options.top)), {options.k + 1}, true}),
        leaders_(options),
        paged_(cells_.paged() || index_.streams()),
        largest_batch_(choose_largest_batch()),
        reserved_(reserve_room(runtime, largest_batch_ * batch_row_bytes())),
        batch_(largest_batch_ * rows.dims),
        counts_(largest_batch_ * level_count),
        batch_array_(runtime.input(batch_, rows.dims)),
        levels_array_(runtime.broadcast(levels_)) {}

  Result run() {
    ScanOrder order(rows_.count,
                    paged_ ? std::clamp<std::size_t>(rows_.count / 4096, 1, longest_group) : 1,
                    Random(options_.seed).step(1));
    Places alive;
    for (std::size_t done = 0, scored = 0, searches_left = 0; done < rows_.count;) {
      const std::size_t size = std::min(
          {std::max(done, options_.top + 22), largest_batch_ - alive.size(), rows_.count - done});
      Places batch = order.take(size);
      done += size;
      const std::size_t pairs_before = pairs_;
      const bool screens = leaders_.full();
      if (screens) {
        levels_ = leaders_.levels();
        levels_array_.changed();
        index_.expect_counts(searches_left, options_.k + 1);
        screen_nearby(batch);
      }
      alive.insert(alive.end(), batch.begin(), batch.end());
      // The next steps go through all the rows, so from a file they wait until there is more to do.
      if (paged_ && screens && done < std::min(2 * scored, rows_.count) &&
          alive.size() < largest_batch_ / 2)
        continue;
      if (paged_) quick_sort<std::uint32_t>(alive);
      hold(alive, false);
      if (screens) screen(alive);
      score(alive);
      alive.clear();
      scored = done;
      // Small batches, with their low cutoffs, say too little.
      if (size >= 1024)
        searches_left = (pairs_ - pairs_before) / size * (rows_.count - done) / rows_.count;
    }
    return {leaders_.finish(), pairs_};
  }

 private:
  static constexpr std::size_t longest_group = 512;

  /// With its counts, and its place in a few lists.
  std::size_t batch_row_bytes() const { return rows_.dims * sizeof(T) + 64; }
  std::size_t choose_largest_batch() const {
    const std::size_t fit =
        buffer_bytes(runtime_, rows_.values().size_bytes(), 2) / batch_row_bytes();
    const std::size_t best = std::max<std::size_t>(4096, (std::size_t{1} << 22) / rows_.dims);
    return std::min({rows_.count, best, std::max<std::size_t>(256, fit)});
  }
  std::size_t levels_needed() const { return options_.score == Score::kth ? 1 : level_count; }

  /// What may be in a file is copied once for a batch, whose places must be in order.
  void hold(const Places& places, bool with_values) {
    if (!paged_) return;
    held_ = places;
    held_rows_.resize(places.size());
    gather_paged<std::uint32_t, std::uint32_t>(runtime_, cells_.order(), places, held_rows_.data());
    if (with_values) gather_into(runtime_, rows_, places, batch_.data());
  }
  std::size_t held_at(std::uint32_t place) const {
    return std::ranges::lower_bound(held_, place) - held_.begin();
  }
  std::size_t row_at(std::uint32_t place) const {
    return paged_ ? held_rows_[held_at(place)] : cells_.order().data[place];
  }
  std::vector<T> values_at(Places places) const {
    if (!paged_) return gather(rows_, places);
    for (std::uint32_t& place : places) place = static_cast<std::uint32_t>(held_at(place));
    return gather(Rows<T>{batch_.data(), held_.size(), rows_.dims}, places);
  }

  void screen_nearby(Places& alive) {
    quick_sort<std::uint32_t>(alive);
    hold(alive, true);
    std::vector<Places> groups;
    for (std::size_t last_cell = rows_.count; const std::uint32_t place : alive) {
      const std::size_t cell = cells_.cell_at(place);
      if (std::exchange(last_cell, cell) != cell || groups.back().size() == longest_group)
        groups.emplace_back();
      groups.back().push_back(place);
    }
    index_.pack();
    runtime_.for_each(groups.size(), 1,
                      in_standard_mode([&](Range one) { look_around(groups[one.begin]); }));
    const std::size_t before = alive.size();
    alive.clear();
    for (const Places& group : groups) alive.insert(alive.end(), group.begin(), group.end());
    counting_fails_ |= listed_.exchange(0) - alive.size() > 64 + before / 4;
  }

  /// For rows of one cell. Counting is quick, but cannot settle ties, and is rough for a mean. So
  /// the rows that it leaves keep lists.
  void look_around(Places& alive) {
    const std::size_t cell = cells_.cell_at(alive[0]);
    const std::size_t found = options_.k + 1;
    const std::size_t reach = rows_.count / 16 + 8 * found;
    const std::size_t longest = index_.streams() ? step_of(rows_.dims * sizeof(T)) : reach;
    // A few rows leave most of a tile idle, and are soon better off in the full tiles of screen().
    const auto too_few = [&](std::size_t rows, std::size_t scanned) {
      return scanned > rows * (4 * found + rows_.count / 256);
    };
    std::size_t scanned = 0;
    std::vector<std::uint32_t> counts(alive.size() * level_count);
    for (const Range run :
         cells_.surroundings(cell, counting_fails_ ? 8 * found : reach, longest)) {
      const std::vector<T> values = values_at(alive);
      index_.visit(run, [&](const Points<T>& base) {
        count_neighbours<T>({values.data(), alive.size(), rows_.dims}, base,
                            std::span(levels_).first(levels_needed()), counts.data());
      });
      pairs_ += alive.size() * run.size();
      drop_by_counts(alive, counts.data(), rows_.count);
      scanned += run.size();
      if (too_few(alive.size(), scanned)) break;
    }
    if (alive.empty()) return;
    listed_ += alive.size();
    scanned = 0;
    std::vector<Neighbour<T>> lists(alive.size() * found);
    for (const Range run : cells_.surroundings(cell, reach, longest)) {
      const std::vector<T> values = values_at(alive);
      index_.visit(run, [&](const Points<T>& base) {
        find_neighbours<T>({values.data(), alive.size(), rows_.dims}, base,
                           std::span(lists).first(alive.size() * found));
      });
      pairs_ += alive.size() * run.size();
      keep_if(alive, lists.data(), found, [&](std::uint32_t place, const Neighbour<T>* list) {
        return leaders_.threatened_by(row_at(place), {list + 1, options_.k});
      });
      scanned += run.size();
      if (too_few(alive.size(), scanned)) break;
    }
  }

  /// Each row has `width` values of `state`, which move with it.
  template <class State, class Keep>
  static void keep_if(Places& alive, State* state, std::size_t width, Keep keep) {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < alive.size(); ++i) {
      if (!keep(alive[i], state + i * width)) continue;
      if (kept < i) std::copy_n(state + i * width, width, state + kept * width);
      alive[kept++] = alive[i];
    }
    alive.resize(kept);
  }

  /// A row before `seen` may have counted itself.
  void drop_by_counts(Places& alive, std::uint32_t* counts, std::size_t seen) const {
    keep_if(alive, counts, level_count, [&](std::uint32_t place, const std::uint32_t* own) {
      const std::uint32_t itself = place < seen ? 1 : 0;
      std::array<std::size_t, level_count> others{};
      for (std::size_t level = 0; level < level_count; ++level)
        others[level] = std::max(own[level], itself) - itself;
      return !leaders_.rule_out(row_at(place), levels_, others);
    });
  }

  /// Against all the rows, on the CPU and the devices.
  void screen(Places& alive) {
    if (!counter_) {
      counter_ = index_.counter({batch_.data(), largest_batch_, rows_.dims}, batch_array_, counts_,
                                levels_, levels_array_, levels_needed(), exact_);
    }
    std::fill_n(counts_.data(), alive.size() * level_count, 0);
    for (Range seen; seen.end < rows_.count && !alive.empty();) {
      seen = {seen.end,
              std::min(rows_.count, std::max(2 * seen.end, rows_.count / 8 + 2 * options_.k))};
      gather_into(runtime_, rows_, alive, batch_.data());
      batch_array_.changed();
      index_.run(*counter_, alive.size(), seen);
      pairs_ += alive.size() * seen.size();
      drop_by_counts(alive, counts_.data(), seen.end);
    }
    // By chance, about as many rows survive as there are leaders. Many more must be ties, or too
    // near the cutoff for the filter, and each would cost a full search.
    if (!exact_ && alive.size() > 8 * options_.top + 64) {
      exact_ = true;
      counter_.reset();
    }
  }

  /// A row's nearest is itself, or a copy that is as near.
  void score(std::span<const std::uint32_t> places) {
    const std::size_t found = options_.k + 1;
    const std::size_t together = std::max<std::size_t>(256, (std::size_t{1} << 22) / found);
    for (std::size_t first = 0; first < places.size(); first += together) {
      const std::span some = places.subspan(first, std::min(together, places.size() - first));
      const auto lists = index_.search(gather_into(runtime_, rows_, some, batch_.data()), found);
      pairs_ += some.size() * rows_.count;
      in_steps(runtime_, some.size(), step_of(found * sizeof(Neighbour<T>)), [&](Range part) {
        for (std::size_t i = part.begin; i < part.end; ++i)
          leaders_.offer(row_at(some[i]), {&lists[i * found + 1], options_.k});
      });
    }
  }

  const Runtime& runtime_;
  const Options& options_;
  Cells<T> cells_;
  Rows<T> rows_;  ///< By place.
  knn::Index<T> index_;
  Leaders<T> leaders_;
  bool paged_;
  std::size_t largest_batch_;
  SharedArray<char> reserved_;
  Places held_;
  Places held_rows_;
  SharedArray<T> batch_;
  SharedArray<std::uint32_t> counts_;
  typename Leaders<T>::Levels levels_{};
  Array batch_array_;
  Array levels_array_;
  std::optional<Loop> counter_;
  bool exact_ = false;
  std::atomic<std::size_t> listed_ = 0;
  bool counting_fails_ = false;  ///< Lists have dropped many rows that it could not.
  std::atomic<std::size_t> pairs_ = 0;
};

}  // namespace

template <Real T>
Result find(const Runtime& runtime, Rows<T> rows, const Options& options) {
  const StandardFloatMode mode;
  if (rows.count == 0 || rows.dims == 0) throw Error("there are no rows to search");
  if (options.k == 0 || options.top == 0) throw Error("k and top must be at least 1");
  if (options.k >= rows.count) {
    throw Error("k is " + std::to_string(options.k) + ", but the number of other rows is only " +
                std::to_string(rows.count - 1));
  }
  knn::check_row_count(rows.count);
  const std::size_t searched = std::min(rows.count, likely_searches(options.top));
  runtime.expect(knn::work_of_search(runtime, rows, searched, options.k + 1, options.kernel));
  SharedArray<T> unit;
  if (options.metric == Metric::cosine) rows = unit_rows(runtime, rows, unit);
  const Extent<T> extent = extent_of(runtime, rows);
  check_scale(extent, false);
  Options capped = options;
  capped.top = std::min(options.top, rows.count);
  if (std::optional<Result> found = find_by_tree(runtime, rows, capped)) return std::move(*found);
  return Scan<T>(runtime, rows, extent, capped).run();
}

template Result find(const Runtime&, Rows<float>, const Options&);
template Result find(const Runtime&, Rows<double>, const Options&);

}  // namespace coexec::outliers
