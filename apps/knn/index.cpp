#include "apps/knn/index.hpp"

#include <bit>

#include "kernels/common/float_mode.hpp"
#include "kernels/distance/distance.hpp"
#include "kernels/scorers/gpu/frame.hpp"

namespace coexec::knn {

namespace {

/// Its base rows are one tile's.
template <Real T>
ProgramShape search_shape(const Runtime& runtime, Rows<T> base, Kernel kernel) {
  const std::size_t fit = runtime.portion_bytes() / sizeof(T) / base.dims;
  return shape_of(base, std::clamp<std::size_t>(fit, 1, base.count), kernel);
}

/// With few queries, it is the base that the sides share out.
template <Real T>
bool splits_base(const Runtime& runtime, Rows<T> base, std::size_t queries, std::size_t k) {
  const std::size_t few = std::max<std::size_t>(256, 32 * runtime.workers());
  const std::size_t whole_bytes =
      queries * std::max(k * sizeof(Neighbour<T>), base.dims * sizeof(T));
  return queries <= few && base.count >= 16 * (queries + k) &&
         whole_bytes <= runtime.portion_bytes() / 16;
}

}  // namespace

template <Real T>
Work work_of_search(const Runtime& runtime, Rows<T> base, std::size_t queries, std::size_t k,
                    Kernel kernel) {
  return {search_core_seconds(static_cast<double>(base.values().size()), queries),
          base.values().size_bytes(),
          {neighbours_warm_up(search_shape(runtime, base, kernel),
                              splits_base(runtime, base, queries, k))}};
}

void check_row_count(std::size_t rows) {
  constexpr std::size_t most = std::numeric_limits<std::int32_t>::max();
  if (rows > most) throw Error("a search can have at most " + std::to_string(most) + " rows");
}

template <Real T>
Index<T>::Index(const Runtime& runtime, Rows<T> base, const Extent<T>& extent, Kernel kernel)
    : runtime_(runtime),
      base_(base),
      quantiser_(kernel != Kernel::plain ? Quantiser<T>::fit(base) : std::nullopt),
      frame_(make_frame(base, extent)),
      frame_array_(runtime.broadcast(frame_)),
      base_input_(runtime.input(base.values(), base.dims)),
      shape_(search_shape(runtime, base, kernel)),
      staging_(tile_rows() < base.count && runtime.may_use_devices() ? tile_rows() * base.dims : 0),
      tile_array_(
          runtime.broadcast(staging_.size() > 0 ? std::span<const T>(staging_) : base.values())) {
  runtime.log(Severity::info, std::string("the CPU searches with ") + instruction_set() +
                                  ", through " +
                                  (quantiser_ ? "the 16-bit filter" : "the definition alone"));
}

template <Real T>
const Points<T>& Index<T>::packed() {
  if (!packing_) {
    packing_.emplace(quantiser_ ? &*quantiser_ : nullptr, base_);
    runtime_.for_each(base_.count, light_chunk(base_.dims),
                      in_standard_mode([&](Range rows) { packing_->pack(rows); }));
  }
  return packing_->points();
}

/// Several tiles of queries share each block of the base, where there are enough to go round.
template <Real T>
std::size_t Index<T>::query_chunk(std::size_t queries) const {
  return std::bit_floor(std::clamp<std::size_t>(queries / 8 / runtime_.workers(), 32, 128));
}

template <Real T>
void Index<T>::run(Loop& loop, std::size_t queries, Range rows) {
  for (std::size_t tile = rows.begin / tile_rows(); tile * tile_rows() < rows.end; ++tile) {
    const Range whole{tile * tile_rows(), std::min(base_.count, (tile + 1) * tile_rows())};
    if (staging_.size() > 0 && staged_ != tile) {
      runtime_.for_each(whole.size(), light_chunk(base_.dims), [&](Range some) {
        std::ranges::copy(base_.slice(whole).slice(some).values(),
                          &staging_[some.begin * base_.dims]);
      });
      tile_array_.changed();
      staged_ = tile;
    }
    current_ = {std::max(rows.begin, whole.begin), std::min(rows.end, whole.end)};
    view_.set({static_cast<std::uint32_t>(current_.begin - whole.begin),
               static_cast<std::uint32_t>(current_.size()),
               static_cast<std::uint32_t>(current_.begin)});
    loop.expect((rows.end - current_.begin) / tile_rows() + 1);
    loop.run({0, queries});
  }
}

template <Real T>
void Index<T>::search_by_query(Rows<T> queries, std::size_t k, std::span<Neighbour<T>> lists) {
  const Points<T>& base = packed();
  const NeighbourArrays arrays{.queries = runtime_.input(queries.values(), queries.dims),
                               .base = tile_array_,
                               .frame = frame_array_,
                               .results = runtime_.inout(lists, k)};
  Loop loop =
      runtime_.loop(queries.count, in_standard_mode([&](Range some) {
                      find_neighbours(queries.slice(some), base.slice(current_),
                                      lists.subspan(some.begin * k, some.size() * k));
                    }),
                    neighbours_by_query(shape_, arrays, view_, k, runtime_.portion_bytes() / 4),
                    {.name = "neighbours", .chunk = query_chunk(queries.count)});
  run(loop, queries.count, {0, base_.count});
}

/// Each worker and device keeps lists of its own, which are merged at the end.
template <Real T>
void Index<T>::search_by_base(Rows<T> queries, std::size_t k, std::span<Neighbour<T>> lists) {
  const std::vector<Neighbour<T>> none(k);
  const auto found = runtime_.records<Neighbour<T>>(queries.count, none, merge_lists<T>);
  // Fewer queries than these do not fill enough of a tile to repay the filter, or the packing.
  const bool filtered = quantiser_ && queries.count >= (packing_ ? 3 : 16);
  const NeighbourArrays arrays{.queries = runtime_.broadcast(queries.values()),
                               .base = base_input_,
                               .frame = frame_array_,
                               .results = found};
  const std::size_t chunk =
      std::min(base_.count / 8 / runtime_.workers(), 4 * light_chunk(base_.dims));
  runtime_
      .loop(base_.count, in_standard_mode([&](const Chunk& rows) {
              const bool pack = filtered && !packing_;
              const Packing<T> own(pack ? &*quantiser_ : nullptr, base_.slice(rows));
              own.pack({0, rows.size()});
              Points<T> part = filtered && !pack ? packing_->points().slice(rows) : own.points();
              part.first = rows.begin;
              find_neighbours(queries, part, found.local(rows.worker));
            }),
            neighbours_by_base(shape_, arrays, queries.count, k, runtime_.portion_bytes() / 4),
            {.name = "neighbours", .chunk = std::bit_floor(std::max<std::size_t>(chunk, 64))})
      .run();
  std::ranges::copy(found.result(), lists.begin());
}

template <Real T>
SharedArray<Neighbour<T>> Index<T>::search(Rows<T> queries, std::size_t k) {
  SharedArray<Neighbour<T>> lists(queries.count * k);
  if (splits_base(runtime_, base_, queries.count, k)) {
    search_by_base(queries, k, lists);
  } else {
    runtime_.for_each(lists.size(), light_chunk(1), [&](Range some) {
      std::fill_n(&lists[some.begin], some.size(), Neighbour<T>());
    });
    search_by_query(queries, k, lists);
  }
  return lists;
}

template <Real T>
Loop Index<T>::counter(Rows<T> queries, const Array& queries_array, std::span<std::uint32_t> counts,
                       std::span<const T> levels, const Array& levels_array,
                       std::size_t levels_needed, bool exact) {
  ProgramShape shape = shape_;
  if (exact) shape.kernel = Kernel::plain;
  const Points<T> base = exact ? Points<T>{base_} : packed();
  if (base.quantiser != nullptr) levels = levels.first(levels_needed);
  const NeighbourArrays arrays{.queries = queries_array,
                               .base = tile_array_,
                               .frame = frame_array_,
                               .results = runtime_.inout(counts, level_count)};
  return runtime_.loop(queries.count, in_standard_mode([=, this](Range some) {
                         count_neighbours(queries.slice(some), base.slice(current_), levels,
                                          &counts[some.begin * level_count]);
                       }),
                       counts_by_query(shape, arrays, view_, levels_array),
                       {.name = "screen", .chunk = 128});
}

template Work work_of_search(const Runtime&, Rows<float>, std::size_t, std::size_t, Kernel);
template Work work_of_search(const Runtime&, Rows<double>, std::size_t, std::size_t, Kernel);
template class Index<float>;
template class Index<double>;

}  // namespace coexec::knn
