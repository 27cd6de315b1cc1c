// Records are dealt into buckets, and the array is then cut into equal pieces for the CPU and the
// devices. Sorting a piece sorts the buckets that lie within it. The CPU sorts the rest. Records
// beyond memory are first dealt into slabs that fit, and each slab is sorted in that way.
#include <atomic>
#include <numeric>

#include <coexec/sort.hpp>

#include "apps/sort/partition.hpp"
#include "apps/sort/work.hpp"
#include "kernels/sort/device.hpp"
#include "kernels/sort/piece.hpp"

namespace coexec::sort {
namespace {

constexpr std::size_t light_chunk = std::size_t{1} << 17;

template <class Record>
void sort_bucket(std::span<Record> records, PieceSort method) {
  if (method == PieceSort::quick) quick_sort(records);
  if (method == PieceSort::merge) std::stable_sort(records.begin(), records.end());
  if (method == PieceSort::bitonic) bitonic_sort(records);
  if (method == PieceSort::heap) {
    std::make_heap(records.begin(), records.end());
    std::sort_heap(records.begin(), records.end());
  }
}

std::size_t choose_piece(const Runtime& runtime, std::size_t count, std::size_t record_bytes,
                         std::size_t asked) {
  constexpr std::size_t largest = std::size_t{1} << 28;
  if (asked > largest)
    throw Error("a piece can have at most " + std::to_string(largest) + " values");
  if (asked > 0) return asked;
  const std::size_t fits =
      std::min(runtime.portion_bytes() / 2, std::size_t{8} << 20) / record_bytes;
  return std::bit_floor(std::max<std::size_t>(
      1, std::min(fits, std::max<std::size_t>(4096, count / 8 / runtime.workers()))));
}

/// The buckets that have some of `items`.
std::span<const Bucket> touching(const std::vector<Bucket>& buckets, Range items) {
  return {std::ranges::partition_point(
              buckets, [&](const Bucket& bucket) { return bucket.items.end <= items.begin; }),
          std::ranges::partition_point(
              buckets, [&](const Bucket& bucket) { return bucket.items.begin < items.end; })};
}

/// Bits of the records' tops below `first_bit` are positions, which dealing keeps in order.
template <class Record>
void sort_in_memory(const Runtime& runtime, const typename Partition<Record>::Source& source,
                    std::span<Record> records, std::size_t first_bit, const Options& options) {
  if (records.empty()) return;
  runtime.expect({piece_core_seconds(static_cast<double>(records.size_bytes())),
                  2 * records.size_bytes(),
                  {sort_warm_up(sizeof(Record))}});
  const std::size_t piece = choose_piece(runtime, records.size(), sizeof(Record), options.piece);
  const std::size_t target = std::max<std::size_t>(64, piece / 16);
  const auto buckets = std::make_shared<const std::vector<Bucket>>(
      Partition<Record>(runtime, records, target, 8 * target).run(source));

  const auto is_cut = [&](const Bucket& bucket) {
    return bucket.items.begin / piece != (bucket.items.end - 1) / piece;
  };
  const auto finish = [&](const Bucket& bucket) {
    if (!bucket.in_order())
      sort_bucket(records.subspan(bucket.items.begin, bucket.items.size()), options.piece_sort);
  };
  const auto cpu = [&](Range items) {
    for (const Bucket& bucket : touching(*buckets, items)) {
      if (!is_cut(bucket)) finish(bucket);
    }
  };
  const auto bits = [buckets, first_bit](Range items) {
    const std::span some = touching(*buckets, items);
    return Range{first_bit, static_cast<std::size_t>(
                                std::bit_width(some.front().least ^ some.back().greatest))};
  };
  runtime
      .loop(records.size(), cpu, sort_on_device(runtime.inout(records), sizeof(Record), bits),
            {.name = "sort", .grain = piece, .chunk = piece})
      .run();
  std::vector<Bucket> cut;
  std::ranges::copy_if(*buckets, std::back_inserter(cut), is_cut);
  runtime.for_each(cut.size(), 1, [&](Range one) { finish(cut[one.begin]); });
}

template <class Record>
void sort_records(const Runtime& runtime, const typename Partition<Record>::Source& source,
                  std::span<Record> records, std::size_t first_bit, const Options& options) {
  if (records.size_bytes() <= std::max(step_bytes, runtime.host_room()))
    return sort_in_memory(runtime, source, records, first_bit, options);
  // The other half is for a bucket that has to be dealt again.
  const std::size_t most = buffer_bytes(runtime, records.size_bytes(), 2) / sizeof(Record);
  const std::vector<Bucket> slabs =
      Partition<Record>(runtime, records, most / 2, most, true).run(source);
  const SharedArray<char> reserved = reserve_room(runtime, most * sizeof(Record));
  const SharedArray<Record> sorted(most);
  for (const Bucket& slab : slabs) {
    if (slab.in_order()) continue;
    Record* first = &records[slab.items.begin];
    const std::span own(sorted.data(), slab.items.size());
    const auto from_slab = [&](Range some, Record* out) {
      std::copy_n(first + some.begin, some.size(), out);
    };
    sort_in_memory<Record>(runtime, from_slab, own, first_bit, options);
    copy_paged<Record>(runtime, own, first);
  }
}

/// Writes from `out` on the values that have this key, in the input's order.
template <Sortable T>
void restore(const Runtime& runtime, std::span<const T> input, T like, T* out) {
  const auto matches = [key = key_of(like, false)](T value) { return key_of(value, false) == key; };
  std::vector<std::size_t> starts(input.size() / light_chunk + 2);
  runtime.for_each(input.size(), light_chunk, [&](Range some) {
    starts[some.begin / light_chunk + 1] =
        std::ranges::count_if(input.subspan(some.begin, some.size()), matches);
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  runtime.for_each(input.size(), light_chunk, [&](Range some) {
    const std::size_t part = some.begin / light_chunk;
    if (starts[part] < starts[part + 1])
      std::ranges::copy_if(input.subspan(some.begin, some.size()), out + starts[part], matches);
  });
}

void check_spans(std::span<const std::byte> input, std::span<const std::byte> out,
                 bool same_length) {
  if (!same_length) throw Error("a sort's output must be as long as its input");
  if (std::less()(input.data(), out.data() + out.size()) &&
      std::less()(out.data(), input.data() + input.size())) {
    throw Error("a sort's output cannot overlap its input");
  }
}

/// Makes a record of each key and its position.
template <class Record, Sortable T, class Join>
typename Partition<Record>::Source with_positions(std::span<const T> input, bool descending,
                                                  Join join) {
  return [=](Range some, Record* records) {
    std::array<KeyOf<T>, Partition<Record>::batch> keys;
    make_keys(input.subspan(some.begin, some.size()), descending, keys.data());
    for (std::size_t i = 0; i < some.size(); ++i) records[i] = join(keys[i], some.begin + i);
  };
}

}  // namespace

template <Sortable T>
void values(const Runtime& runtime, std::span<const T> input, std::span<T> out,
            const Options& options) {
  using Key = KeyOf<T>;
  check_spans(std::as_bytes(input), std::as_bytes(out), input.size() == out.size());
  const std::span keys(reinterpret_cast<Key*>(out.data()), out.size());
  std::atomic<bool> lossy = false;
  sort_records<Key>(
      runtime,
      [&](Range some, Key* made) {
        if (make_keys(input.subspan(some.begin, some.size()), options.descending, made) && !lossy)
          lossy = true;
      },
      keys, 0, options);

  std::vector<std::pair<T, T*>> lost;
  for (const T like : {T{0}, std::numeric_limits<T>::quiet_NaN()}) {
    const Key key = key_of(like, options.descending);
    const std::size_t at = lossy ? lower_bound_paged<Key>(runtime, keys, key) : keys.size();
    if (at < keys.size() && keys[at] == key) lost.emplace_back(like, &out[at]);
  }
  runtime.for_each(keys.size(), light_chunk, [&](Range some) {
    unmake_keys<T>(keys.subspan(some.begin, some.size()), options.descending);
  });
  for (const auto& [like, place] : lost) restore(runtime, input, like, place);
}

template <Sortable T>
void indices(const Runtime& runtime, std::span<const T> input, std::span<std::int64_t> out,
             const Options& options) {
  check_spans(std::as_bytes(input), std::as_bytes(out), input.size() == out.size());
  if (sizeof(T) == 4 && input.size() >> 32 == 0) {
    const std::span records(reinterpret_cast<std::uint64_t*>(out.data()), out.size());
    const auto join = [](std::uint64_t key, std::size_t position) { return key << 32 | position; };
    sort_records(runtime, with_positions<std::uint64_t>(input, options.descending, join), records,
                 32, options);
    runtime.for_each(out.size(), light_chunk, [&](Range some) {
      for (std::uint64_t& record : records.subspan(some.begin, some.size())) record &= 0xffffffff;
    });
    return;
  }
  const SharedArray<WideRecord> records = runtime.allocate<WideRecord>(input.size());
  const auto join = [](std::uint64_t key, std::size_t position) {
    return WideRecord{position, key};
  };
  sort_records<WideRecord>(runtime, with_positions<WideRecord>(input, options.descending, join),
                           records, 0, options);
  runtime.for_each(out.size(), light_chunk, [&](Range some) {
    for (std::size_t i = some.begin; i < some.end; ++i)
      out[i] = static_cast<std::int64_t>(records[i].position);
  });
}

template void values(const Runtime&, std::span<const float>, std::span<float>, const Options&);
template void indices(const Runtime&, std::span<const float>, std::span<std::int64_t>,
                      const Options&);
template void values(const Runtime&, std::span<const double>, std::span<double>, const Options&);
template void indices(const Runtime&, std::span<const double>, std::span<std::int64_t>,
                      const Options&);
template void values(const Runtime&, std::span<const std::int32_t>, std::span<std::int32_t>,
                     const Options&);
template void indices(const Runtime&, std::span<const std::int32_t>, std::span<std::int64_t>,
                      const Options&);
template void values(const Runtime&, std::span<const std::uint32_t>, std::span<std::uint32_t>,
                     const Options&);
template void indices(const Runtime&, std::span<const std::uint32_t>, std::span<std::int64_t>,
                      const Options&);
template void values(const Runtime&, std::span<const std::int64_t>, std::span<std::int64_t>,
                     const Options&);
template void indices(const Runtime&, std::span<const std::int64_t>, std::span<std::int64_t>,
                      const Options&);
template void values(const Runtime&, std::span<const std::uint64_t>, std::span<std::uint64_t>,
                     const Options&);
template void indices(const Runtime&, std::span<const std::uint64_t>, std::span<std::int64_t>,
                      const Options&);

}  // namespace coexec::sort
