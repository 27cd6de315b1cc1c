#include "kernels/neighbours/radius.hpp"

#include <utility>

#include "kernels/neighbours/words.hpp"

namespace coexec {
namespace {

/// The limit never moves, so a filter lists a pair once, and the definition decides it.
template <Real T>
class RadiusScan {
 public:
  RadiusScan(Rows<T> queries, const Points<T>& base, const Matches<T>& matches)
      : queries_(queries), base_(base), matches_(matches), all_(all_of(queries.count)) {}

  void by_definition() const { measure(all_, base_.rows, 0); }

  void by_words() const {
    const QueryWords<T> queries(*base_.filter, queries_);
    Shortlists lists{.room = 128, .sizes = Picks(queries_.count)};
    lists.entries.resize(queries_.count * lists.room);
    for (const std::uint32_t query : all_)
      lists.limits.push_back(limit_for(base_.filter->words.value(), matches_.edge(query)));
    lists.prune = [&](std::size_t query) {
      const std::span entries(&lists.entries[query * lists.room],
                              std::exchange(lists.sizes[query], 0));
      measure({all_[query]}, {base_.rows, Picks(entries.begin(), entries.end())}, 0);
    };
    scan_kernels().shortlist(queries.rows(), base_.packed, lists);
    for (const std::uint32_t query : all_) lists.prune(query);

    const Picks unserved = out_of_range_of(queries.rows());
    Picks served;
    std::ranges::set_difference(all_, unserved, std::back_inserter(served));
    measure(unserved, base_.rows, 0);
    measure(served, {base_.rows, out_of_range_of(base_.packed)}, 0);
  }

  void by_bytes() {
    const ByteQuantiser<T>& quantiser = base_.filter->bytes.value();
    BytePanel whole(quantiser.format(), queries_.count);
    fill(whole, 0, quantiser, queries_);
    std::optional<BytePanel> prefix;
    if (const ByteQuantiser<T>* axes = base_.useful_prefix())
      fill(prefix.emplace(axes->format(), queries_.count), 0, *axes, queries_);
    limits_.resize(whole.padded);
    for (const std::uint32_t query : all_) limits_[query] = quantiser.score(matches_.edge(query));

    const Picks block = all_of(16 * ByteScorer::rows_together);
    for (std::size_t first = 0; first < base_.rows.count; first += block.size()) {
      const Range rows{first, std::min(base_.rows.count, first + block.size())};
      const std::span picks(block.data(), rows.size());
      if (!prefix || !list_by_prefix(first, picks, *prefix, whole))
        list(base_.bytes.from(first), picks, whole);
      settle(rows);
    }
  }

 private:
  /// `first` is where `rows` start in the base.
  void measure(const Picks& queries, Selection<T> rows, std::size_t first) const {
    measure_blocks(queries_, queries, rows,
                   [&](std::size_t query, std::size_t at, std::span<const T> distances) {
                     const auto within = [edge = matches_.edge(query)](T s) { return s <= edge; };
                     if (std::ranges::count_if(distances, within) == 0) return;
                     for (std::size_t i = 0; i < distances.size(); ++i) {
                       const std::size_t row = rows.picks != nullptr ? rows.picks[at + i] : at + i;
                       matches_.offer(query, base_.first + first + row, distances[i]);
                     }
                   });
  }

  void list(ByteRows rows, std::span<const std::uint32_t> picks, const BytePanel& panel) {
    pairs_.clear();
    panel.format.scorer->list_within(rows, picks, panel, {.of_slots = limits_.data()}, pairs_);
  }

  /// False if the prefix leaves so many pairs that scoring all is quicker.
  bool list_by_prefix(std::size_t first, std::span<const std::uint32_t> picks,
                      const BytePanel& prefix, const BytePanel& whole) {
    list(base_.prefix.from(first), picks, prefix);
    const std::size_t width = whole.format.width;
    if (pairs_.size() * pair_cost(width) > picks.size() * whole.count * all_cost(width))
      return false;
    whole.format.scorer->bound_pairs(base_.bytes.from(first), whole, pairs_);
    pairs_.keep_if([&](std::size_t i) { return pairs_.lower[i] <= limits_[pairs_.slots[i]]; });
    return true;
  }

  /// Measures the pairs that are listed among these rows.
  void settle(Range rows) {
    // A pair on its own takes as long as several in a tile.
    if (6 * pairs_.size() > rows.size() * queries_.count)
      return measure(all_, base_.rows.slice(rows), rows.begin);
    if (pairs_.size() == 0) return;
    distances_.resize(pairs_.size());
    distance_kernels<T>().paired({base_.rows.slice(rows), {pairs_.rows.data(), pairs_.size()}},
                                 queries_, pairs_.slots.data(), distances_.data());
    for (std::size_t i = 0; i < pairs_.size(); ++i)
      matches_.offer(pairs_.slots[i], base_.first + rows.begin + pairs_.rows[i], distances_[i]);
  }

  Rows<T> queries_;
  const Points<T>& base_;
  const Matches<T>& matches_;
  Picks all_;
  std::vector<float> limits_;
  BytePairs pairs_;
  std::vector<T> distances_;
};

}  // namespace

template <Real T>
void find_matches(Rows<T> queries, const Points<T>& base, const Matches<T>& matches) {
  const std::size_t skipped = std::max<std::size_t>(matches.first(0), base.first) - base.first;
  if (skipped >= base.rows.count) return;
  const Points<T> rest = base.slice({skipped, base.rows.count});
  RadiusScan<T> scan(queries, rest, matches);
  if (base.filter == nullptr) return scan.by_definition();
  base.filter->bytes ? scan.by_bytes() : scan.by_words();
}

template void find_matches(Rows<float>, const Points<float>&, const Matches<float>&);
template void find_matches(Rows<double>, const Points<double>&, const Matches<double>&);

}  // namespace coexec
