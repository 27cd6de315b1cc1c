#include "kernels/neighbours/search.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/distance/distance.hpp"

namespace coexec {
namespace {

using Picks = std::vector<std::uint32_t>;

Picks all_of(std::size_t count) {
  Picks picks(count);
  std::iota(picks.begin(), picks.end(), 0);
  return picks;
}

Picks out_of_range_of(QuantisedRows rows) {
  Picks picks;
  const std::int32_t* end = rows.half_norms + rows.count;
  for (const auto* at = rows.half_norms; (at = std::find(at, end, out_of_range_norm)) != end;
       ++at) {
    picks.push_back(static_cast<std::uint32_t>(at - rows.half_norms));
  }
  return picks;
}

/// Calls `use(query, position in base, distances)` for the picked queries, a block at a time.
template <Real T, class Use>
void measure_blocks(Rows<T> queries, const Picks& picks, Selection<T> base, Use use) {
  constexpr std::size_t block = 256;
  constexpr std::size_t together = 32;
  if (base.count == 0) return;
  std::vector<T> distances(std::min(block, base.count) * std::min(together, picks.size()));
  std::vector<T> values;
  for (std::size_t first = 0; first < picks.size(); first += together) {
    const std::span some =
        std::span(picks).subspan(first, std::min(together, picks.size() - first));
    values.clear();
    for (const std::uint32_t query : some)
      values.insert(values.end(), queries[query].begin(), queries[query].end());
    for (std::size_t at = 0; at < base.count; at += block) {
      const std::size_t count = std::min(block, base.count - at);
      const Selection<T> part = base.picks != nullptr
                                    ? Selection<T>(base.rows, {base.picks + at, count})
                                    : Selection<T>(base.rows.slice({at, at + count}));
      distance_kernels<T>().all_pairs(part, {values.data(), some.size(), queries.dims},
                                      distances.data());
      for (std::size_t i = 0; i < some.size(); ++i)
        use(some[i], at, std::span(distances).subspan(i * count, count));
    }
  }
}

/// The score of a distance in steps, rounded down: a limit that must not be too low adds 1.
std::int32_t score_of(double distance) {
  return static_cast<std::int32_t>(
      std::min<double>(distance * distance / 2, out_of_range_norm - 4));
}

template <Real T>
class NeighbourSearch {
 public:
  NeighbourSearch(Rows<T> queries, const Points<T>& base, std::span<Neighbour<T>> lists)
      : queries_(queries), base_(base), lists_(lists), k_(lists.size() / queries.count) {}

  void run() {
    if (base_.quantiser == nullptr) return by_definition(all_of(queries_.count), base_.rows);
    const Packing<T> packing(base_.quantiser, queries_);
    packing.pack({0, queries_.count});
    short_.room = 2 * k_ + 16;
    short_.entries.resize(queries_.count * short_.room);
    short_.sizes.resize(queries_.count);
    for (std::size_t query = 0; query < queries_.count; ++query)
      short_.limits.push_back(exact_limit(query));
    short_.prune = [this](std::size_t query) {
      // Rows that the filter cannot tell apart would soon fill the list again.
      if (prune(query) > (short_.room + k_) / 2) settle(query);
    };
    scan_kernels().shortlist(packing.points().packed, base_.packed, short_);

    Picks in_range;
    for (std::uint32_t query = 0; query < queries_.count; ++query) {
      if (packing.points().packed.half_norms[query] != out_of_range_norm) in_range.push_back(query);
      prune(query);
      settle(query);
    }
    by_definition(in_range, {base_.rows, out_of_range_of(base_.packed)});
    by_definition(out_of_range_of(packing.points().packed), base_.rows);
  }

 private:
  std::span<Neighbour<T>> list(std::size_t query) const { return lists_.subspan(query * k_, k_); }

  void by_definition(const Picks& picks, Selection<T> base) {
    measure_blocks(
        queries_, picks, base,
        [&](std::size_t query, std::size_t at, std::span<const T> distances) {
          const T worst = list(query).back().distance;
          if (std::ranges::count_if(distances, [=](T distance) { return distance <= worst; }) == 0)
            return;
          found_.clear();
          for (std::size_t i = 0; i < distances.size(); ++i) {
            const std::size_t row =
                base_.first + (base.picks != nullptr ? base.picks[at + i] : at + i);
            const Neighbour<T> neighbour{distances[i], static_cast<std::uint32_t>(row)};
            if (neighbour < list(query).back()) found_.push_back(neighbour);
          }
          std::sort(found_.begin(), found_.end());
          merge_lists<T>(list(query), found_);
        });
  }

  std::int32_t exact_limit(std::size_t query) const {
    return score_of(std::sqrt(double{list(query).back().distance}) * base_.quantiser->scale() +
                    base_.quantiser->slack()) +
           1;
  }

  /// Drops the rows that k others surely beat, and returns how many are left.
  std::size_t prune(std::size_t query) {
    const std::span entries(&short_.entries[query * short_.room], short_.sizes[query]);
    if (entries.size() <= k_) return entries.size();
    const auto kth = entries.begin() + static_cast<std::ptrdiff_t>(k_ - 1);
    std::ranges::nth_element(entries, kth);
    std::int32_t& limit = short_.limits[query];
    // The kth's score may be 1 too low. Its distance and a rival's may each be off by the slack.
    limit = std::min(limit, score_of(std::sqrt(2.0 * static_cast<double>((*kth >> 32) + 1)) +
                                     2 * base_.quantiser->slack()) +
                                1);
    const auto end = std::remove_if(
        kth + 1, entries.end(), [&](auto entry) { return std::cmp_greater(entry >> 32, limit); });
    return short_.sizes[query] = static_cast<std::uint32_t>(end - entries.begin());
  }

  /// Empties the shortlist into the list.
  void settle(std::size_t query) {
    const std::span entries(&short_.entries[query * short_.room],
                            std::exchange(short_.sizes[query], 0));
    const Picks rows(entries.begin(), entries.end());
    by_definition({static_cast<std::uint32_t>(query)}, {base_.rows, rows});
    short_.limits[query] = std::min(short_.limits[query], exact_limit(query));
  }

  Rows<T> queries_;
  const Points<T>& base_;
  std::span<Neighbour<T>> lists_;
  std::size_t k_;
  Shortlists short_;
  std::vector<Neighbour<T>> found_;
};

}  // namespace

template <Real T>
Points<T> Points<T>::slice(Range some) const {
  if (quantiser == nullptr) return {rows.slice(some), first + some.begin};
  return {rows.slice(some),
          first + some.begin,
          quantiser,
          {packed.words + some.begin * packed.width, packed.half_norms + some.begin, some.size(),
           packed.width}};
}

template <Real T>
Packing<T>::Packing(const Quantiser<T>* quantiser, Rows<T> rows) : points_{rows, 0, quantiser} {
  if (quantiser == nullptr) return;
  words_ = SharedArray<QuantisedWord>(rows.count * quantiser->words());
  half_norms_ = SharedArray<std::int32_t>(rows.count);
  points_.packed = {words_.data(), half_norms_.data(), rows.count, quantiser->words()};
}

template <Real T>
void Packing<T>::pack(Range some) const {
  if (points_.quantiser == nullptr) return;
  const std::size_t width = points_.packed.width;
  Picks out_of_range;
  points_.quantiser->pack(points_.rows.slice(some), &words_[some.begin * width], out_of_range);
  scan_kernels().half_norms(&words_[some.begin * width], some.size(), width,
                            &half_norms_[some.begin]);
  for (const std::uint32_t row : out_of_range) half_norms_[some.begin + row] = out_of_range_norm;
}

template <Real T>
void find_neighbours(Rows<T> queries, const Points<T>& base, std::span<Neighbour<T>> lists) {
  NeighbourSearch<T>(queries, base, lists).run();
}

template <Real T>
void count_neighbours(Rows<T> queries, const Points<T>& base, std::span<const T> levels,
                      std::uint32_t* counts) {
  const Packing<T> packing(base.quantiser, queries);
  packing.pack({0, queries.count});
  if (base.quantiser != nullptr) {
    std::vector<std::int32_t> limits;
    for (const T level : levels) {
      const double reach = std::sqrt(std::max(0.0, double{level})) * base.quantiser->scale() -
                           base.quantiser->slack();
      // A score may be 1 too low, and 1 is to spare.
      limits.push_back(score_of(std::max(0.0, reach)) - 2);
    }
    scan_kernels().count(packing.points().packed, base.packed, limits, counts);
  }
  const Picks rest =
      base.quantiser != nullptr ? out_of_range_of(packing.points().packed) : all_of(queries.count);
  measure_blocks<T>(queries, rest, base.rows,
                    [&](std::size_t query, std::size_t /*at*/, std::span<const T> distances) {
                      for (std::size_t level = 0; level < levels.size(); ++level) {
                        counts[query * level_count + level] += std::ranges::count_if(
                            distances,
                            [edge = levels[level]](T distance) { return distance <= edge; });
                      }
                    });
}

template struct Points<float>;
template class Packing<float>;
template void find_neighbours(Rows<float>, const Points<float>&, std::span<Neighbour<float>>);
template void count_neighbours(Rows<float>, const Points<float>&, std::span<const float>,
                               std::uint32_t*);
template struct Points<double>;
template class Packing<double>;
template void find_neighbours(Rows<double>, const Points<double>&, std::span<Neighbour<double>>);
template void count_neighbours(Rows<double>, const Points<double>&, std::span<const double>,
                               std::uint32_t*);

}  // namespace coexec
