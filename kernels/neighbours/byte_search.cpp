#include "kernels/neighbours/byte_search.hpp"

#include "kernels/common/random.hpp"

namespace coexec {
namespace {

/// A query's limit is the kth least upper bound so far. It keeps the rows whose lower bounds are
/// not above that, and most of them drop out as it falls, without being measured.
template <Real T>
class ByteSearch {
 public:
  ByteSearch(const Points<T>& base, Lists<T>& lists)
      : base_(base),
        lists_(lists),
        quantiser_(base.filter->bytes.value()),
        k_(lists.k()),
        whole_(quantiser_.format(), lists.queries().count),
        limits_(whole_.padded),
        uppers_(whole_.count * k_),
        candidates_(whole_.count) {
    fill(whole_, 0, quantiser_, lists.queries());
    if (const ByteQuantiser<T>* prefix = base.useful_prefix())
      fill(prefix_.emplace(prefix->format(), whole_.count), 0, *prefix, lists.queries());
    for (std::size_t query = 0; query < whole_.count; ++query) {
      // In falling order, they are a heap.
      for (std::size_t i = 0; i < k_; ++i)
        uppers_[query * k_ + i] = quantiser_.score(lists.of(query)[k_ - 1 - i].distance);
      limits_[query] = uppers_[query * k_];
    }
  }

  void run() {
    constexpr std::size_t block = 2 * ByteScorer::rows_together;
    const ByteScorer& scorer = *quantiser_.format().scorer;
    const std::size_t blocks = (base_.rows.count + block - 1) / block;
    const std::size_t stride = scattering_stride(blocks);
    BytePairs pairs;
    Picks picks;
    // Limits fall fast at first, so they are read again more often then, and while much is listed.
    for (std::size_t turn = 0; turn < blocks && given_up_ < whole_.count;) {
      picks.clear();
      const std::size_t more = pairs.size() < 2048 ? std::min<std::size_t>(turn / 8, 7) : 0;
      for (const std::size_t end = std::min(blocks, turn + 1 + more); turn < end; ++turn) {
        const std::size_t first = turn * stride % blocks * block;
        for (std::size_t row = first; row < std::min(base_.rows.count, first + block); ++row)
          picks.push_back(static_cast<std::uint32_t>(row));
      }
      pairs.clear();
      scorer.list_within(prefix_ ? base_.prefix : base_.bytes, picks, prefix_ ? *prefix_ : whole_,
                         {.of_slots = limits_.data()}, pairs);
      scorer.bound_pairs(base_.bytes, whole_, pairs);
      for (std::size_t i = 0; i < pairs.size(); ++i) {
        if (pairs.lower[i] <= limits_[pairs.slots[i]])
          admit(pairs.slots[i], {pairs.lower[i], pairs.rows[i]}, pairs.upper[i]);
      }
    }
    for (std::uint32_t query = 0; query < whole_.count; ++query) {
      prune(query);
      settle(query);
    }
  }

 private:
  struct Candidate {
    float lower;
    std::uint32_t row;
  };

  void admit(std::uint32_t query, Candidate candidate, float upper) {
    const std::span heap(&uppers_[query * k_], k_);
    if (upper < heap[0]) {
      std::ranges::pop_heap(heap);
      heap.back() = upper;
      std::ranges::push_heap(heap);
      limits_[query] = std::min(limits_[query], heap[0]);
    }
    const std::size_t room = 6 * k_ + 64;
    candidates_[query].push_back(candidate);
    // Rows that the filter cannot tell apart would soon fill the list again.
    if (candidates_[query].size() >= room && prune(query) > room * 3 / 4) settle(query);
  }

  std::size_t prune(std::size_t query) {
    std::erase_if(candidates_[query], [&](Candidate one) { return one.lower > limits_[query]; });
    return candidates_[query].size();
  }

  void settle(std::uint32_t query) {
    Picks rows;
    for (const Candidate one : candidates_[query]) rows.push_back(one.row);
    candidates_[query].clear();
    if (lists_.settle(query, rows)) {
      limits_[query] = std::min(limits_[query], quantiser_.score(lists_.of(query).back().distance));
    } else {
      limits_[query] = -std::numeric_limits<float>::infinity();
      ++given_up_;
    }
  }

  const Points<T>& base_;
  Lists<T>& lists_;
  const ByteQuantiser<T>& quantiser_;
  std::size_t k_;
  BytePanel whole_;
  std::optional<BytePanel> prefix_;
  std::vector<float> limits_;
  std::vector<float> uppers_;  ///< For each query, a heap of the k least.
  std::vector<std::vector<Candidate>> candidates_;
  std::size_t given_up_ = 0;
};

/// Counts the rows whose upper bounds are below each level.
template <Real T>
class ByteCount {
 public:
  ByteCount(Rows<T> queries, const Points<T>& base, std::span<const T> levels)
      : base_(base),
        quantiser_(base.filter->bytes.value()),
        scorer_(*quantiser_.format().scorer),
        whole_(quantiser_.format(), queries.count),
        found_(levels.size() * queries.count) {
    fill(whole_, 0, quantiser_, queries);
    for (const ByteTerms& terms : whole_.terms) gives_.push_back(terms.give);
    for (const T level : levels) edges_.push_back(quantiser_.score(level));
    if (const ByteQuantiser<T>* prefix = base.useful_prefix())
      fill(prefix_.emplace(prefix->format(), queries.count), 0, *prefix, queries);
    limits_.assign(whole_.padded, std::ranges::max(edges_));
  }

  void add_to(std::uint32_t* counts) {
    const Picks all = all_of(2 * ByteScorer::rows_together);
    for (std::size_t first = 0; first < base_.rows.count; first += all.size()) {
      const std::span picks(all.data(), std::min(all.size(), base_.rows.count - first));
      if (!prefix_ || !count_few(first, picks)) count_all(base_.bytes.from(first), picks);
    }
    for (std::size_t at = 0; at < found_.size(); ++at)
      counts[at % whole_.count * level_count + at / whole_.count] += found_[at];
  }

 private:
  /// Unless the prefix leaves too many.
  bool count_few(std::size_t first, std::span<const std::uint32_t> picks) {
    pairs_.clear();
    scorer_.list_within(base_.prefix.from(first), picks, *prefix_, {.of_slots = limits_.data()},
                        pairs_);
    const std::size_t width = whole_.format.width;
    if (pairs_.size() * pair_cost(width) > picks.size() * whole_.count * all_cost(width))
      return false;
    scorer_.bound_pairs(base_.bytes.from(first), whole_, pairs_);
    for (std::size_t level = 0; level < edges_.size(); ++level) {
      for (std::size_t i = 0; i < pairs_.size(); ++i)
        found_[level * whole_.count + pairs_.slots[i]] += pairs_.upper[i] < edges_[level] ? 1 : 0;
    }
    return true;
  }

  void count_all(ByteRows rows, std::span<const std::uint32_t> picks) {
    const std::size_t queries = whole_.count;
    scores_.resize(picks.size() * whole_.padded);
    scorer_.bound_all(rows, picks, whole_, scores_.data(), whole_.padded);
    for (std::size_t i = 0; i < picks.size(); ++i) {
      const ByteTerms row = rows.terms[i];
      float* upper = &scores_[i * whole_.padded];
      for (std::size_t query = 0; query < queries; ++query)
        upper[query] += 2 * row.margin * whole_.margins[query] + (row.give + gives_[query]);
      for (std::size_t level = 0; level < edges_.size(); ++level) {
        const float edge = edges_[level];
        std::uint32_t* within = &found_[level * queries];
        for (std::size_t query = 0; query < queries; ++query)
          within[query] += upper[query] < edge ? 1 : 0;
      }
    }
  }

  const Points<T>& base_;
  const ByteQuantiser<T>& quantiser_;
  const ByteScorer& scorer_;
  BytePanel whole_;
  std::optional<BytePanel> prefix_;
  std::vector<float> gives_;
  std::vector<float> edges_;
  std::vector<float> limits_;
  std::vector<float> scores_;
  BytePairs pairs_;
  std::vector<std::uint32_t> found_;  ///< For each level, for each query.
};

}  // namespace

template <Real T>
void search_bytes(const Points<T>& base, Lists<T>& lists) {
  ByteSearch<T>(base, lists).run();
}

template <Real T>
void count_bytes(Rows<T> queries, const Points<T>& base, std::span<const T> levels,
                 std::uint32_t* counts) {
  ByteCount<T>(queries, base, levels).add_to(counts);
}

template void search_bytes(const Points<float>&, Lists<float>&);
template void search_bytes(const Points<double>&, Lists<double>&);
template void count_bytes(Rows<float>, const Points<float>&, std::span<const float>,
                          std::uint32_t*);
template void count_bytes(Rows<double>, const Points<double>&, std::span<const double>,
                          std::uint32_t*);

}  // namespace coexec
