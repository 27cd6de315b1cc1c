// The lists of some queries, and the definition's part in filling them.
#pragma once

#include <numeric>

#include "kernels/distance/distance.hpp"
#include "kernels/distance/list.hpp"
#include "kernels/neighbours/points.hpp"

namespace coexec {

using Picks = std::vector<std::uint32_t>;

inline Picks all_of(std::size_t count) {
  Picks picks(count);
  std::iota(picks.begin(), picks.end(), 0);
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

template <Real T>
class Lists {
 public:
  Lists(Rows<T> queries, const Points<T>& base, std::span<Neighbour<T>> lists)
      : queries_(queries),
        base_(base),
        lists_(lists),
        k_(lists.size() / queries.count),
        settled_(queries.count) {}

  Rows<T> queries() const { return queries_; }
  std::size_t k() const { return k_; }
  std::span<Neighbour<T>> of(std::size_t query) const { return lists_.subspan(query * k_, k_); }

  /// Measures some base rows that a filter could not rule out. If they have been so many that a
  /// full search is quicker, returns false, and the query is to have one.
  bool settle(std::uint32_t query, std::span<const std::uint32_t> rows) {
    if (given_up(query)) return false;
    settled_[query] += rows.size();
    if (!given_up(query)) measure({query}, {base_.rows, rows});
    return !given_up(query);
  }
  void give_up(std::size_t query) { settled_[query] = patience() + 1; }
  bool given_up(std::size_t query) const { return settled_[query] > patience(); }

  /// Searches in full for the queries that were given up, and counts them.
  std::size_t finish() {
    Picks rest;
    for (std::uint32_t query = 0; query < queries_.count; ++query) {
      if (!given_up(query)) continue;
      rest.push_back(query);
      // The rows of this base will be found again. What they displaced would lose to them.
      const std::span list = of(query);
      const auto ours = [&](const Neighbour<T>& neighbour) {
        return neighbour.row - base_.first < base_.rows.count;
      };
      std::fill(std::remove_if(list.begin(), list.end(), ours), list.end(), Neighbour<T>());
    }
    measure(rest, base_.rows);
    return rest.size();
  }

  void measure(const Picks& picks, Selection<T> base) {
    measure_blocks(
        queries_, picks, base,
        [&](std::size_t query, std::size_t at, std::span<const T> distances) {
          const T worst = of(query).back().distance;
          if (std::ranges::count_if(distances, [=](T distance) { return distance <= worst; }) == 0)
            return;
          found_.clear();
          for (std::size_t i = 0; i < distances.size(); ++i) {
            const std::size_t row =
                base_.first + (base.picks != nullptr ? base.picks[at + i] : at + i);
            const Neighbour<T> neighbour{distances[i], static_cast<std::uint32_t>(row)};
            if (neighbour < of(query).back()) found_.push_back(neighbour);
          }
          std::sort(found_.begin(), found_.end());
          merge_lists<T>(of(query), found_);
        });
  }

 private:
  /// A row that a filter lists takes as long as dozens in a full search.
  std::size_t patience() const { return 8 * k_ + 64 + base_.rows.count / 128; }

  Rows<T> queries_;
  const Points<T>& base_;
  std::span<Neighbour<T>> lists_;
  std::size_t k_;
  std::vector<std::size_t> settled_;
  std::vector<Neighbour<T>> found_;
};

}  // namespace coexec
