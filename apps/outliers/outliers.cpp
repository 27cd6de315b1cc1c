// ORCA (Bay and Schwabacher, 2003). Rows are taken in a random order, in batches that double. A
// batch is screened against ever more of the rows, and a row is dropped once it has k neighbours
// within the cutoff. Screening only counts; the few rows that survive it get a full search.
#include <numeric>

#include "apps/knn/index.hpp"
#include "apps/outliers/leaders.hpp"
#include "kernels/float_mode.hpp"
#include "kernels/sort/piece.hpp"

namespace coexec::outliers {
namespace {

using Places = std::vector<std::uint32_t>;

Places shuffle(std::size_t count, Random random) {
  Places order(count);
  for (std::uint32_t row = 0; row < count; ++row) {
    order[row] = row;
    std::swap(order[row], order[random.below(row, row + 1)]);
  }
  return order;
}

template <Real T>
Rows<T> gather_into(const Runtime& runtime, Rows<T> rows, std::span<const std::uint32_t> picks,
                    T* out) {
  runtime.for_each(picks.size(), light_chunk(4 * rows.dims), [&](Range some) {
    for (std::size_t i = some.begin; i < some.end; ++i)
      std::ranges::copy(rows[picks[i]], out + i * rows.dims);
  });
  return {out, picks.size(), rows.dims};
}

/// Marks rows that have k copies, and so a score of zero. A scan would have to find every copy.
template <Real T>
std::vector<bool> find_copies(const Runtime& runtime, Rows<T> rows, std::size_t k) {
  std::vector<std::uint64_t> hashes(rows.count);
  runtime.for_each(rows.count, light_chunk(rows.dims), [&](Range some) {
    for (std::size_t row = some.begin; row < some.end; ++row) {
      const std::string_view bytes(reinterpret_cast<const char*>(rows[row].data()),
                                   rows[row].size_bytes());
      hashes[row] = std::hash<std::string_view>()(bytes) << 32 | row;
    }
  });
  quick_sort<std::uint64_t>(hashes);
  std::vector<bool> copied(rows.count);
  const auto row_of = [&](std::size_t at) { return static_cast<std::uint32_t>(hashes[at]); };
  for (std::size_t first = 0, end = 0; first < rows.count; first = end) {
    for (end = first + 1; end < rows.count && hashes[end] >> 32 == hashes[first] >> 32 &&
                          std::ranges::equal(rows[row_of(end)], rows[row_of(first)]);)
      ++end;
    for (std::size_t at = first; end - first > k && at < end; ++at) copied[row_of(at)] = true;
  }
  return copied;
}

template <Real T>
class Scan {
 public:
  Scan(const Runtime& runtime, Rows<T> rows, const Extent<T>& extent, const Options& options)
      : runtime_(runtime),
        options_(options),
        order_(shuffle(rows.count, Random(options.seed))),
        storage_(rows.values().size()),
        rows_(gather_into(runtime, rows, order_, storage_.data())),
        index_(runtime, rows_, extent, options.kernel),
        leaders_(options),
        largest_batch_(
            std::min(rows.count, std::max<std::size_t>(4096, (std::size_t{1} << 22) / rows.dims))),
        batch_(largest_batch_ * rows.dims),
        counts_(largest_batch_ * level_count),
        batch_array_(runtime.input(batch_, rows.dims)),
        levels_array_(runtime.broadcast(levels_)) {}

  Result run() {
    const std::vector<bool> copied = find_copies(runtime_, rows_, options_.k);
    for (std::size_t done = 0; done < rows_.count;) {
      const std::size_t size =
          std::min({std::max(done, options_.top + 22), largest_batch_, rows_.count - done});
      Places batch;
      for (const std::size_t end = done + size; done < end; ++done) {
        if (copied[done]) {
          leaders_.offer(order_[done], {});
        } else {
          batch.push_back(static_cast<std::uint32_t>(done));
        }
      }
      if (leaders_.full()) screen(batch);
      score(batch);
    }
    return {leaders_.finish(), pairs_};
  }

 private:
  /// Leaves in `alive` the rows that may be leaders.
  void screen(Places& alive) {
    if (!counter_) {
      counter_ = index_.counter({batch_.data(), largest_batch_, rows_.dims}, batch_array_, counts_,
                                levels_, levels_array_,
                                options_.score == Score::kth ? 1 : level_count, exact_);
    }
    levels_ = leaders_.levels();
    levels_array_.changed();
    std::fill_n(counts_.data(), alive.size() * level_count, 0);
    for (Range seen; seen.end < rows_.count && !alive.empty();) {
      seen = {seen.end, std::min(rows_.count, std::max(2 * seen.end, 1024 + 2 * options_.k))};
      gather_into(runtime_, rows_, alive, batch_.data());
      batch_array_.changed();
      index_.run(*counter_, alive.size(), seen);
      pairs_ += alive.size() * seen.size();
      drop_harmless(alive, seen.end);
    }
    // By chance, about as many rows survive as there are leaders. Many more must be ties, or too
    // near the cutoff for the filter, and each would cost a full search.
    if (!exact_ && alive.size() > 8 * options_.top + 64) {
      exact_ = true;
      counter_.reset();
    }
  }

  void drop_harmless(Places& alive, std::size_t seen) {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < alive.size(); ++i) {
      const std::uint32_t itself = alive[i] < seen ? 1 : 0;
      std::array<std::size_t, level_count> others{};
      for (std::size_t level = 0; level < level_count; ++level) {
        const std::uint32_t count = counts_[kept * level_count + level] =
            counts_[i * level_count + level];
        others[level] = std::max(count, itself) - itself;
      }
      alive[kept] = alive[i];
      kept += leaders_.rule_out(order_[alive[i]], levels_, others) ? 0 : 1;
    }
    alive.resize(kept);
  }

  /// A row's nearest is itself, or a copy that is as near.
  void score(std::span<const std::uint32_t> places) {
    const std::size_t found = options_.k + 1;
    const std::size_t together = std::max<std::size_t>(256, (std::size_t{1} << 22) / found);
    for (std::size_t first = 0; first < places.size(); first += together) {
      const std::span some = places.subspan(first, std::min(together, places.size() - first));
      const auto lists = index_.search(gather_into(runtime_, rows_, some, batch_.data()), found);
      pairs_ += some.size() * rows_.count;
      for (std::size_t i = 0; i < some.size(); ++i)
        leaders_.offer(order_[some[i]], {&lists[i * found + 1], options_.k});
    }
  }

  const Runtime& runtime_;
  const Options& options_;
  Places order_;  ///< The row at each place of the scan.
  SharedArray<T> storage_;
  Rows<T> rows_;  ///< By place.
  knn::Index<T> index_;
  Leaders<T> leaders_;
  std::size_t largest_batch_;
  SharedArray<T> batch_;
  SharedArray<std::uint32_t> counts_;
  typename Leaders<T>::Levels levels_{};
  Array batch_array_;
  Array levels_array_;
  std::optional<Loop> counter_;
  bool exact_ = false;
  std::size_t pairs_ = 0;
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
  SharedArray<T> unit;
  if (options.metric == Metric::cosine) rows = unit_rows(runtime, rows, unit);
  const Extent<T> extent = extent_of(runtime, rows);
  check_scale(extent, false);
  Options capped = options;
  capped.top = std::min(options.top, rows.count);
  return Scan<T>(runtime, rows, extent, capped).run();
}

template Result find(const Runtime&, Rows<float>, const Options&);
template Result find(const Runtime&, Rows<double>, const Options&);

}  // namespace coexec::outliers
