#include "apps/kmeans/totals.hpp"

#include <atomic>
#include <utility>

#include "kernels/common/float_mode.hpp"

namespace coexec::kmeans {
namespace {

/// How many moves a worker lists in a pass. Merging a set costs about a move for each cluster.
std::size_t most_listed(const Runtime& runtime, std::size_t rows, std::size_t k,
                        std::size_t set_bytes) {
  // A larger set falls out of the caches, while a bucket of it stays in them.
  constexpr std::size_t modest_bytes = std::size_t{4} << 20;
  const std::size_t all_sets = set_bytes * runtime.workers();
  const std::size_t room = runtime.host_room() / 4;
  // A pass may list every row, at both ends of its move.
  const bool lists_are_worse = 2 * rows * sizeof(Move) >= std::max(all_sets, room);
  const bool modest = set_bytes <= modest_bytes && all_sets <= room;
  return modest || lists_are_worse ? k : std::numeric_limits<std::size_t>::max();
}

/// Few sums are not worth waking the workers for.
std::size_t bucket_size(std::size_t workers, std::size_t k, std::size_t stride) {
  constexpr std::size_t few_bytes = std::size_t{1} << 20;
  constexpr std::size_t buckets_per_worker = 8;
  return k * stride * sizeof(Word) * workers <= few_bytes
             ? light_chunk(4 * stride)
             : std::max<std::size_t>(1, k / (buckets_per_worker * workers));
}

}  // namespace

template <Real T>
void move_rows(const Dataset<T>& data, std::span<const Move> moves, Word* sums) {
  const StoredRows<T>& rows = data.rows();
  if (!rows.narrow()) return apply_moves(data.layout(), rows.native(), data.weights(), moves, sums);
  const std::size_t block = std::min(moves.size(), rows.block());
  std::vector<T> values(block * rows.dims);
  std::vector<T> weights(data.weighted() ? block : 0);
  std::vector<Move> renumbered;
  for (std::size_t first = 0; first < moves.size(); first += block) {
    renumbered.clear();
    for (const Move& move : moves.subspan(first, std::min(block, moves.size() - first))) {
      const std::size_t row = renumbered.size();
      rows.copy_row(move.row, &values[row * rows.dims]);
      if (data.weighted()) weights[row] = data.weight(move.row);
      renumbered.push_back({row, move.from, move.to});
    }
    apply_moves<T>(data.layout(), rows_of(values, rows.dims), weights, renumbered, sums);
  }
}

template <Real T>
Totals<T>::Totals(const Dataset<T>& data, std::size_t k)
    : data_(data),
      k_(k),
      words_(k * data.layout().stride()),
      shared_(data.ranks().size() > 1 ? SharedArray<Word>(words_.size() + data.ranks().size())
                                      : words_),
      stale_(k),
      most_listed_(most_listed(data.runtime(), data.rows().count, k, words_.size() * sizeof(Word))),
      bucket_size_(bucket_size(data.runtime().workers(), k, data.layout().stride())),
      workers_(data.runtime().workers()) {
  for (Worker& worker : workers_) worker.by_bucket.resize((k + bucket_size_ - 1) / bucket_size_);
}

template <Real T>
void Totals<T>::begin(bool cold) {
  cold_ = cold;
  for (Worker& worker : workers_) {
    // Only a pass that did not finish leaves any.
    if (sums_alone(worker)) std::ranges::fill(worker.sums, 0);
    if (std::exchange(worker.moves, 0) == 0) continue;
    for (std::vector<Move>& bucket : worker.by_bucket) bucket.clear();
  }
}

template <Real T>
void Totals<T>::record(unsigned worker, std::span<const Move> moves) {
  Worker& own = workers_[worker];
  own.moves += moves.size();
  if (sums_alone(own)) {
    if (own.sums.size() == 0) std::ranges::fill(own.sums = SharedArray<Word>(words_.size()), 0);
    return move_rows(data_, moves, own.sums.data());
  }
  for (const Move& move : moves) {
    if (move.from != no_label)
      own.by_bucket[move.from / bucket_size_].push_back({move.row, move.from, no_label});
    if (move.to != no_label)
      own.by_bucket[move.to / bucket_size_].push_back({move.row, no_label, move.to});
  }
}

template <Real T>
void Totals<T>::finish(std::span<const Parcel> parcels) {
  const SumLayout& layout = data_.layout();
  std::vector<std::vector<const Word*>> records(parcels.empty() ? 0 : workers_[0].by_bucket.size());
  for (const Parcel& parcel : parcels) {
    for (std::size_t i = 0; i < parcel.clusters; ++i) {
      const Word* record = &parcel.records[1 + i * (layout.stride() + 1)];
      records[*record / bucket_size_].push_back(record);
    }
  }
  const bool paged = beyond_room(data_.runtime(), data_.rows().bytes());
  data_.runtime().for_each(
      k_, bucket_size_, in_standard_mode([&](Range bucket) {
        const std::size_t first = bucket.begin * layout.stride();
        const std::size_t size = bucket.size() * layout.stride();
        if (cold_) {
          std::fill_n(&words_[first], size, 0);
          std::fill_n(&stale_[bucket.begin], bucket.size(), 1);
        }
        if (!records.empty()) {
          for (const Word* record : records[bucket.begin / bucket_size_]) add(*record, record + 1);
        }
        for (Worker& worker : workers_) {
          std::vector<Move>& moves = worker.by_bucket[bucket.begin / bucket_size_];
          // The sums of one cluster then stay in the cache.
          if (!paged && layout.dims >= 128)
            std::ranges::sort(moves, {}, [](Move move) { return std::max(move.from, move.to); });
          in_steps(data_.runtime(), moves.size(), paged ? 1 : moves.size(), [&](Range some) {
            move_rows(data_, std::span(moves).subspan(some.begin, some.size()), words_.data());
          });
          mark(moves);
          moves.clear();
          if (!sums_alone(worker)) continue;
          for (std::size_t cluster = bucket.begin; cluster < bucket.end; ++cluster)
            add(cluster, &worker.sums[cluster * layout.stride()]);
          std::fill_n(&worker.sums[first], size, 0);
        }
        for (std::size_t cluster = bucket.begin; cluster < bucket.end; ++cluster) {
          if (stale_[cluster] != 0) carry(layout, words(cluster));
        }
      }));
  for (Worker& worker : workers_) worker.moves = 0;
}

template <Real T>
void Totals<T>::add(std::size_t cluster, const Word* changes) {
  const std::span total = words(cluster);
  Word changed = 0;
  for (std::size_t at = 0; at < total.size(); ++at) {
    total[at] += changes[at];
    changed |= changes[at];
  }
  if (changed != 0) stale_[cluster] = 1;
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
std::vector<double> Totals<T>::allreduce(double seconds, std::span<const Totals* const> others) {
  const Collective& ranks = data_.ranks();
  if (ranks.size() == 1) return {seconds};
  const std::span notes(std::ranges::copy(words_, shared_.begin()).out, shared_.end());
  for (const Totals* other : others)
    std::transform(other->words_.begin(), other->words_.end(), shared_.begin(), shared_.begin(),
                   std::plus());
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

template void move_rows(const Dataset<float>&, std::span<const Move>, Word*);
template void move_rows(const Dataset<double>&, std::span<const Move>, Word*);
template class Totals<float>;
template class Totals<double>;

}  // namespace coexec::kmeans
