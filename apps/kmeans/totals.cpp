#include "apps/kmeans/totals.hpp"

#include <atomic>
#include <utility>

#include "kernels/common/float_mode.hpp"

namespace coexec::kmeans {
namespace {

/// All the workers' sets of sums are merged by one thread, so together they must be small.
constexpr std::size_t most_private_bytes = std::size_t{1} << 20;
constexpr std::size_t buckets_per_worker = 8;

/// A first pass lists every row.
bool should_list(std::size_t private_bytes, std::size_t rows, std::size_t room) {
  const std::size_t list_bytes = 2 * rows * sizeof(Move);
  return private_bytes > most_private_bytes && list_bytes < std::max(private_bytes, room / 4);
}

}  // namespace

template <Real T>
Totals<T>::Totals(const Dataset<T>& data, std::size_t k)
    : data_(data),
      k_(k),
      words_(k * data.layout().stride()),
      shared_(data.ranks().size() > 1 ? SharedArray<Word>(words_.size() + data.ranks().size())
                                      : words_),
      stale_(k),
      changes_(data.runtime().template partial<Word>(words_.size())),
      listing_(should_list(words_.size() * sizeof(Word) * data.runtime().workers(),
                           data.rows().count, data.runtime().host_room())),
      bucket_size_(
          listing_ ? std::max<std::size_t>(1, k / (buckets_per_worker * data.runtime().workers()))
                   : light_chunk(4 * data.layout().stride())),
      lists_(listing_ ? data.runtime().workers() : 0) {
  for (Lists& lists : lists_) lists.by_bucket.resize((k + bucket_size_ - 1) / bucket_size_);
}

template <Real T>
void Totals<T>::begin(bool cold) {
  cold_ = cold;
  for (Lists& lists : lists_) {
    for (std::vector<Move>& bucket : lists.by_bucket) bucket.clear();
  }
}

template <Real T>
void Totals<T>::record(unsigned worker, std::span<const Move> moves) {
  if (moves.empty()) return;
  if (!listing_) {
    return apply_moves(data_.layout(), data_.rows(), data_.weights(), moves,
                       changes_.local(worker).data());
  }
  auto& buckets = lists_[worker].by_bucket;
  for (const Move& move : moves) {
    if (move.from != no_label) {
      buckets[move.from / bucket_size_].push_back({move.row, move.from, no_label});
    }
    buckets[move.to / bucket_size_].push_back({move.row, no_label, move.to});
  }
}

template <Real T>
void Totals<T>::finish(bool devices_worked) {
  const SumLayout& layout = data_.layout();
  const std::span changes =
      listing_ && !devices_worked ? std::span<const Word>() : changes_.result();
  data_.runtime().for_each(
      k_, bucket_size_, in_standard_mode([&](Range bucket) {
        for (std::size_t cluster = bucket.begin; cluster < bucket.end; ++cluster) {
          const std::span total = words(cluster);
          if (cold_) std::ranges::fill(total, 0);
          Word changed = cold_ ? 1 : 0;
          for (std::size_t at = 0; !changes.empty() && at < total.size(); ++at) {
            total[at] += changes[cluster * total.size() + at];
            changed |= changes[cluster * total.size() + at];
          }
          if (changed != 0) stale_[cluster] = 1;
        }
        for (const Lists& lists : lists_) {
          const std::span moves = lists.by_bucket[bucket.begin / bucket_size_];
          apply_moves(layout, data_.rows(), data_.weights(), moves, words_.data());
          mark(moves);
        }
        for (std::size_t cluster = bucket.begin; cluster < bucket.end; ++cluster) {
          if (stale_[cluster] != 0) carry(layout, words(cluster));
        }
      }));
}

template <Real T>
void Totals<T>::mark(std::span<const Move> moves) {
  for (const Move& move : moves) {
    for (const Label cluster : {move.from, move.to}) {
      if (cluster != no_label && stale_[cluster] == 0) stale_[cluster] = 1;
    }
  }
}

template <Real T>
std::vector<double> Totals<T>::allreduce(double seconds) {
  const Collective& ranks = data_.ranks();
  if (ranks.size() == 1) return {seconds};
  const std::span notes(std::ranges::copy(words_, shared_.begin()).out, shared_.end());
  std::ranges::fill(notes, 0);
  notes[ranks.rank()] = std::bit_cast<Word>(seconds);
  ranks.allreduce(shared_);
  for (std::size_t cluster = 0; cluster < k_; ++cluster) carry(data_.layout(), shared(cluster));
  std::ranges::fill(stale_, 1);
  std::vector<double> all;
  for (const Word note : notes) all.push_back(std::bit_cast<double>(note));
  return all;
}

template <Real T>
void Totals<T>::apply(Rows<T> rows, std::span<const T> weights, std::span<const Move> moves) {
  apply_moves(data_.layout(), rows, weights, moves, shared_.data());
  mark(moves);
  for (const Move& move : moves) {
    for (const Label cluster : {move.from, move.to}) carry(data_.layout(), shared(cluster));
  }
}

template <Real T>
std::vector<Label> Totals<T>::empty_clusters() const {
  std::vector<Label> empty;
  for (std::size_t cluster = 0; cluster < k_; ++cluster) {
    if (weightless(data_.layout(), shared(cluster))) empty.push_back(static_cast<Label>(cluster));
  }
  return empty;
}

template <Real T>
Shift Totals<T>::update(std::span<T> centroids) {
  const std::size_t dims = data_.rows().dims;
  std::vector<ExactSum> movements(data_.runtime().workers());
  std::atomic<bool> any = false;
  data_.runtime().for_each(
      k_, light_chunk(64 * dims), in_standard_mode([&](const Chunk& clusters) {
        std::vector<T> moved(dims);
        for (std::size_t cluster = clusters.begin; cluster < clusters.end; ++cluster) {
          if (std::exchange(stale_[cluster], 0) == 0 || weightless(data_.layout(), shared(cluster)))
            continue;
          mean<T>(data_.layout(), shared(cluster), moved);
          if (data_.metric() == Metric::cosine) normalise<T>(moved, moved);
          if (!any && !std::ranges::equal(moved, centroids.subspan(cluster * dims, dims)))
            any = true;
          for (std::size_t j = 0; j < dims; ++j) {
            const double step = static_cast<double>(moved[j]) - centroids[cluster * dims + j];
            movements[clusters.worker].add(step * step);
            centroids[cluster * dims + j] = moved[j];
          }
        }
      }));
  for (std::size_t worker = 1; worker < movements.size(); ++worker)
    movements[0] += movements[worker];
  return {movements[0].rounded(), any};
}

template class Totals<float>;
template class Totals<double>;

}  // namespace coexec::kmeans
