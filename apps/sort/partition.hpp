// Deals records into buckets that are in order, keeping the order within each. Sorting the buckets
// then sorts the whole, with nothing to merge.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include <coexec/runtime.hpp>

#include "apps/sort/staging.hpp"
#include "kernels/common/random.hpp"
#include "kernels/sort/keys.hpp"

namespace coexec::sort {

struct Bucket {
  Range items;
  std::uint64_t least = 0;  ///< These bound its records' tops.
  std::uint64_t greatest = 0;

  bool in_order() const { return least == greatest; }
};

template <class Record>
class Partition {
 public:
  /// Records are made a batch at a time, so they are never all stored before they are dealt.
  static constexpr std::size_t batch = 2048;
  using Source = std::function<void(Range, Record*)>;

  /// Buckets have about `target` records. One with more than `most` is dealt again. If
  /// `paged`, `out` may be a file's pages.
  Partition(const Runtime& runtime, std::span<Record> out, std::size_t target, std::size_t most,
            bool paged = false)
      : runtime_(runtime), out_(out), target_(target), most_(most), paged_(paged) {}

  std::vector<Bucket> run(const Source& source) {
    const Bucket all{{0, out_.size()}, 0, std::numeric_limits<decltype(top_of(Record()))>::max()};
    if (out_.size() > most_) {
      deal(all, source);
    } else {
      for (std::size_t at = 0; at < out_.size(); at += batch) {
        tend_at(runtime_, at);
        source({at, std::min(out_.size(), at + batch)}, &out_[at]);
      }
      buckets_.push_back(all);
    }
    return std::move(buckets_);
  }

 private:
  /// Over the range of a sample, with many cells to a bucket, so that buckets can be about equal.
  Cells choose_cells(const Source& source, std::size_t count, std::size_t buckets) const {
    std::uint64_t least = std::numeric_limits<std::uint64_t>::max();
    std::uint64_t greatest = 0;
    for (std::size_t i = 0; i < 64 + 2 * buckets; ++i) {
      const std::size_t at = Random(count).below(i, count);
      Record record{};
      source({at, at + 1}, &record);
      tend(runtime_);
      least = std::min<std::uint64_t>(least, top_of(record));
      greatest = std::max<std::uint64_t>(greatest, top_of(record));
    }
    const int bits = std::min(16, 8 + static_cast<int>(std::bit_width(buckets)));
    const auto shift = static_cast<unsigned>(
        std::max(0, static_cast<int>(std::bit_width(greatest - least)) - bits));
    return {least, shift, static_cast<std::uint32_t>((greatest - least) >> shift) + 2};
  }

  /// Calls `use(part, records, their cells)` for every batch. A part's batches come in order.
  template <class Use>
  void scan(const Source& source, std::size_t count, std::size_t parts, Cells cells,
            Use use) const {
    runtime_.for_each(parts, 1, [&](Range part) {
      std::array<Record, batch> records;
      std::array<std::uint32_t, batch> found;
      const std::size_t begin = count * part.begin / parts;
      const std::size_t end = count * part.end / parts;
      for (std::size_t at = begin; at < end; at += batch) {
        tend_at(runtime_, at - begin);
        const std::span some(records.data(), std::min(batch, end - at));
        source({at, at + some.size()}, some.data());
        find_cells<Record>(some, cells, found.data());
        use(part.begin, some, found.data());
      }
    });
  }

  /// `source` counts from the bucket's first record.
  void deal(Bucket whole, const Source& source) {
    // More streams than this no longer fit the caches, or leave each too little of the staging.
    const std::size_t most_buckets = paged_ ? 32 : 512;
    const std::size_t longest_part = std::size_t{1} << (paged_ ? 31 : 25);
    const std::size_t count = whole.items.size();
    const std::size_t target = std::max(target_, count / most_buckets);
    const Cells cells = choose_cells(source, count, count / target);
    const std::size_t parts =
        std::max(std::min<std::size_t>(count / 65536, (paged_ ? 1 : 2) * runtime_.workers()),
                 1 + count / longest_part);

    std::vector<std::vector<std::uint32_t>> counts(parts);
    scan(source, count, parts, cells,
         [&](std::size_t part, std::span<Record> records, const std::uint32_t* found) {
           counts[part].resize(cells.last + 1);
           std::uint32_t* own = counts[part].data();
           for (std::size_t i = 0; i < records.size(); ++i) ++own[found[i]];
         });
    std::vector<std::uint16_t> bucket_of(cells.last + 1);
    std::vector<std::vector<Record*>> places(parts);
    const std::vector<Bucket> buckets = plan(whole, cells, target, counts, bucket_of, places);
    if (paged_) {
      std::vector<Staging<Record>> stagings;
      for (const auto& own : places)
        stagings.emplace_back(runtime_, own, std::min(target_, 2 * step_of(sizeof(Record))));
      scan(source, count, parts, cells,
           [&](std::size_t part, std::span<Record> records, const std::uint32_t* found) {
             for (std::size_t i = 0; i < records.size(); ++i)
               stagings[part].add(bucket_of[found[i]], records[i]);
           });
      for (Staging<Record>& staging : stagings) staging.send_all();
    } else {
      scan(source, count, parts, cells,
           [&](std::size_t part, std::span<Record> records, const std::uint32_t* found) {
             Record** next = places[part].data();
             const std::uint16_t* table = bucket_of.data();
             for (std::size_t i = 0; i < records.size(); ++i) {
               Record* place = next[table[found[i]]]++;
               *place = records[i];
               __builtin_prefetch(reinterpret_cast<const char*>(place) + 64, 1);
             }
           });
    }

    for (const Bucket& bucket : buckets) {
      if (bucket.items.size() <= most_ || bucket.in_order()) {
        if (!bucket.items.empty()) buckets_.push_back(bucket);
        continue;
      }
      const SharedArray<Record> copy = runtime_.allocate<Record>(bucket.items.size());
      runtime_.for_each(copy.size(), 65536, [&](Range some) {
        std::copy_n(&out_[bucket.items.begin + some.begin], some.size(), &copy[some.begin]);
      });
      deal(bucket, [&](Range some, Record* records) {
        std::copy_n(&copy[some.begin], some.size(), records);
      });
    }
  }

  /// Groups the cells into buckets, and finds where each part's share of each bucket starts.
  std::vector<Bucket> plan(Bucket whole, Cells cells, std::size_t target,
                           const std::vector<std::vector<std::uint32_t>>& counts,
                           std::vector<std::uint16_t>& bucket_of,
                           std::vector<std::vector<Record*>>& places) const {
    std::vector<std::size_t> totals(cells.last + 1);
    for (const auto& part : counts)
      std::ranges::transform(totals, part, totals.begin(), std::plus());
    const auto start_of = [&](std::size_t cell) {
      const Uint128 start = cells.least + (static_cast<Uint128>(cell - 1) << cells.shift);
      return cell == 0 ? whole.least : cell > cells.last ? Uint128{whole.greatest} + 1 : start;
    };
    std::vector<Bucket> buckets;
    std::size_t end = whole.items.begin;
    for (std::size_t cell = 0; cell < totals.size(); ++cell) {
      if (totals[cell] == 0) continue;
      if (buckets.empty() || buckets.back().items.size() + totals[cell] > target) {
        buckets.push_back({{end, end}, static_cast<std::uint64_t>(start_of(cell))});
      }
      buckets.back().items.end = end += totals[cell];
      buckets.back().greatest =
          static_cast<std::uint64_t>(std::min<Uint128>(start_of(cell + 1) - 1, whole.greatest));
      bucket_of[cell] = static_cast<std::uint16_t>(buckets.size() - 1);
    }
    std::vector<Record*> next;
    for (const Bucket& bucket : buckets) next.push_back(&out_[bucket.items.begin]);
    for (std::size_t part = 0; part < counts.size(); ++part) {
      places[part] = next;
      for (std::size_t cell = 0; cell < totals.size(); ++cell)
        next[bucket_of[cell]] += counts[part][cell];
    }
    return buckets;
  }

  const Runtime& runtime_;
  std::span<Record> out_;
  std::size_t target_;
  std::size_t most_;
  bool paged_;
  std::vector<Bucket> buckets_;
};

}  // namespace coexec::sort
