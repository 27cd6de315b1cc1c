#include "kernels/neighbours/search.hpp"

#include <cmath>
#include <utility>

#include "kernels/neighbours/byte_search.hpp"
#include "kernels/neighbours/words.hpp"

namespace coexec {
namespace {

template <Real T>
class WordSearch {
 public:
  WordSearch(const Points<T>& base, Lists<T>& lists)
      : base_(base), quantiser_(base.filter->words.value()), lists_(lists), k_(lists.k()) {}

  void run() {
    const std::size_t count = lists_.queries().count;
    const QueryWords<T> queries(*base_.filter, lists_.queries());
    short_.room = 2 * k_ + 16;
    short_.entries.resize(count * short_.room);
    short_.sizes.resize(count);
    for (std::size_t query = 0; query < count; ++query) short_.limits.push_back(exact_limit(query));
    short_.prune = [this](std::size_t query) {
      // Rows that the filter cannot tell apart would soon fill the list again.
      if (prune(query) > (short_.room + k_) / 2) settle(query);
    };
    scan_kernels().shortlist(queries.rows(), base_.packed, short_);

    for (const std::uint32_t query : out_of_range_of(queries.rows())) lists_.give_up(query);
    Picks served;
    for (std::uint32_t query = 0; query < count; ++query) {
      prune(query);
      settle(query);
      if (!lists_.given_up(query)) served.push_back(query);
    }
    lists_.measure(served, {base_.rows, out_of_range_of(base_.packed)});
  }

 private:
  std::int32_t exact_limit(std::size_t query) const {
    return limit_for(quantiser_, lists_.of(query).back().distance);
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
                                     2 * quantiser_.slack()) +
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
    // No score is below -1.
    short_.limits[query] = lists_.settle(static_cast<std::uint32_t>(query), rows)
                               ? std::min(short_.limits[query], exact_limit(query))
                               : -2;
  }

  const Points<T>& base_;
  const Quantiser<T>& quantiser_;
  Lists<T>& lists_;
  std::size_t k_;
  Shortlists short_;
};

/// Returns the queries that are out of range.
template <Real T>
Picks count_words(Rows<T> queries, const Points<T>& base, std::span<const T> levels,
                  std::uint32_t* counts) {
  const Quantiser<T>& quantiser = base.filter->words.value();
  const QueryWords<T> words(*base.filter, queries);
  std::vector<std::int32_t> limits;
  for (const T level : levels) {
    const double reach =
        std::sqrt(std::max(0.0, double{level})) * quantiser.scale() - quantiser.slack();
    // A score may be 1 too low, and 1 is to spare.
    limits.push_back(score_of(std::max(0.0, reach)) - 2);
  }
  scan_kernels().count(words.rows(), base.packed, limits, counts);
  return out_of_range_of(words.rows());
}

}  // namespace

template <Real T>
std::size_t find_neighbours(Rows<T> queries, const Points<T>& base, std::span<Neighbour<T>> lists) {
  Lists<T> found(queries, base, lists);
  if (base.filter == nullptr) {
    found.measure(all_of(queries.count), base.rows);
  } else if (base.filter->bytes) {
    search_bytes(base, found);
  } else {
    WordSearch<T>(base, found).run();
  }
  return found.finish();
}

template <Real T>
void count_neighbours(Rows<T> queries, const Points<T>& base, std::span<const T> levels,
                      std::uint32_t* counts) {
  if (base.filter != nullptr && base.filter->bytes)
    return count_bytes(queries, base, levels, counts);
  const Picks rest =
      base.filter != nullptr ? count_words(queries, base, levels, counts) : all_of(queries.count);
  measure_blocks<T>(queries, rest, base.rows,
                    [&](std::size_t query, std::size_t /*at*/, std::span<const T> distances) {
                      for (std::size_t level = 0; level < levels.size(); ++level) {
                        counts[query * level_count + level] += std::ranges::count_if(
                            distances,
                            [edge = levels[level]](T distance) { return distance <= edge; });
                      }
                    });
}

template std::size_t find_neighbours(Rows<float>, const Points<float>&,
                                     std::span<Neighbour<float>>);
template void count_neighbours(Rows<float>, const Points<float>&, std::span<const float>,
                               std::uint32_t*);
template std::size_t find_neighbours(Rows<double>, const Points<double>&,
                                     std::span<Neighbour<double>>);
template void count_neighbours(Rows<double>, const Points<double>&, std::span<const double>,
                               std::uint32_t*);

}  // namespace coexec
