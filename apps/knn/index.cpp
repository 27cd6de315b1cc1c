#include "apps/knn/index.hpp"

#include <bit>

#include "apps/common/prefix.hpp"
#include "apps/common/tree.hpp"
#include "kernels/common/float_mode.hpp"
#include "kernels/distance/distance.hpp"
#include "kernels/neighbours/radius.hpp"
#include "kernels/scorers/gpu/frame.hpp"

namespace coexec::knn {

namespace {

template <Real T>
std::size_t tile_size(const Runtime& runtime, Rows<T> base) {
  const std::size_t bytes =
      std::min(runtime.portion_bytes(), buffer_bytes(runtime, base.values().size_bytes(), 5));
  return std::clamp<std::size_t>(bytes / sizeof(T) / base.dims, 1, base.count);
}

/// Its base rows are one tile's.
template <Real T>
ProgramShape search_shape(const Runtime& runtime, Rows<T> base, Kernel kernel) {
  return shape_of(base, tile_size(runtime, base), kernel);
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
  // In so few columns, a tree is sure to pay.
  const bool by_tree = kernel != Kernel::plain && base.dims <= 4 && 16 * k < base.count &&
                       tree_might_pay(base.count, base.dims, queries);
  return {by_tree ? tree_core_seconds(base.count, queries, k)
                  : search_core_seconds(static_cast<double>(base.values().size()), queries),
          base.values().size_bytes(),
          {neighbours_warm_up(search_shape(runtime, base, kernel),
                              splits_base(runtime, base, queries, k))}};
}

void check_row_count(std::size_t rows) {
  constexpr std::size_t most = std::numeric_limits<std::int32_t>::max();
  if (rows > most) throw Error("a search can have at most " + std::to_string(most) + " rows");
}

template <Real T>
Index<T>::Index(const Runtime& runtime, Rows<T> base, const Extent<T>& extent, Kernel kernel,
                const Demand<T>& demand)
    : runtime_(runtime),
      base_(base),
      shape_(search_shape(runtime, base, kernel)),
      sample_(gather_sample(runtime, base, sample_size(base.dims))),
      choice_(choose_search(runtime, base, sample(), demand, kernel)),
      streams_(tile_rows() < base.count &&
               (base.count + tile_rows()) * row_footprint() > runtime.host_room()),
      reserved_(
          reserve_room(runtime, ((streams_ ? 0 : base.count) + tile_rows()) * row_footprint())),
      frame_(make_frame(sample(), extent)),
      frame_array_(runtime.broadcast(frame_)),
      base_input_(runtime.input(base.values(), base.dims)),
      staging_(tile_rows() < base.count && (streams_ || runtime.may_use_devices())
                   ? tile_rows() * base.dims
                   : 0),
      tile_array_(
          runtime.broadcast(staging_.size() > 0 ? std::span<const T>(staging_) : base.values())) {
  runtime.log(Severity::info, std::string("the CPU searches with ") + instruction_set() +
                                  ", through " + choice_.name());
}

template <Real T>
std::size_t Index<T>::row_footprint() const {
  return base_.dims * sizeof(T) +
         (choice_.tree ? tree_row_bytes<T>(base_.dims) : choice_.filter.row_bytes());
}

template <Real T>
void Index<T>::pack() {
  if (packing_) return;
  const Rows<T> rows = streams_ ? Rows<T>{staging_.data(), tile_rows(), base_.dims} : base_;
  packing_.emplace(choice_.filter, rows);
  if (streams_) return staged_.reset();
  runtime_.for_each(base_.count, light_chunk(base_.dims),
                    in_standard_mode([&](Range some) { packing_->pack(some); }));
}

template <Real T>
void Index<T>::expect_counts(std::size_t searches, std::size_t k) {
  ScanFilter<T>& filter = choice_.filter;
  if (!filter.bytes || filter.prefix || searches < 4 * counts_foreseen_ ||
      runtime_.host_room() < base_.count * filter.row_bytes())
    return;
  counts_foreseen_ = searches;
  const auto rows = static_cast<double>(base_.count);
  filter.prefix = choose_prefix<T>(
      runtime_, *filter.bytes, {base_, base_, rows * static_cast<double>(searches), 2 * rows, {k}});
  if (!filter.prefix) return;
  runtime_.log(Severity::info, "the CPU goes on through " + choice_.name());
  packing_.reset();
  pack();
}

template <Real T>
Points<T> Index<T>::current(bool exact) const {
  if (!streams_) return (exact ? Points<T>{base_} : packing_->points()).slice(current_);
  Points<T> tile =
      exact ? Points<T>{{staging_.data(), tile_rows(), base_.dims}} : packing_->points();
  tile.first = staged_.value() * tile_rows();
  return tile.slice({current_.begin - tile.first, current_.end - tile.first});
}

template <Real T>
void Index<T>::visit(Range rows, const std::function<void(const Points<T>&)>& use) const {
  if (packing_ && !streams_) return use(packing_->points().slice(rows));
  const Packing<T> own(choice_.filter, base_.slice(rows));
  own.pack({0, rows.size()});
  Points<T> part = own.points();
  part.first = rows.begin;
  use(part);
  tend(runtime_);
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
    // It may have turned out since that there is no device to see the copy.
    if (staging_.size() > 0 && staged_ != tile && (streams_ || runtime_.may_use_devices())) {
      runtime_.for_each(whole.size(), step_of(base_.dims * sizeof(T)),
                        in_standard_mode([&](Range some) {
                          std::ranges::copy(base_.slice(whole).slice(some).values(),
                                            &staging_[some.begin * base_.dims]);
                          if (streams_ && packing_) packing_->pack(some);
                        }));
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
void Index<T>::find(Rows<T> queries, const Points<T>& base, std::span<Neighbour<T>> lists) {
  if (base.filter == nullptr || filter_fails())
    return (void)find_neighbours<T>(queries, {base.rows, base.first}, lists);
  const std::size_t given_up = find_neighbours(queries, base, lists);
  filtered_ += queries.count;
  given_up_ += given_up;
}

template <Real T>
void Index<T>::plant() {
  if (!choice_.tree || (tree_ && tree_first_ == current_.begin)) return;
  const Points<T> tile = current(true);
  tree_.reset();
  tree_ = build_tree(runtime_, tile.rows, tile.first);
  tree_first_ = current_.begin;
}

template <Real T>
void Index<T>::find_in_tree(Rows<T> queries, std::span<Neighbour<T>> lists) {
  const TreeSearch<T> descend = tree_search<T>();
  const std::size_t k = lists.size() / queries.count;
  for (std::size_t query = 0; query < queries.count; ++query)
    descend(tree_.value(), queries[query].data(), lists.subspan(query * k, k), 0);
}

template <Real T>
void Index<T>::search_by_query(Rows<T> queries, std::size_t k, std::span<Neighbour<T>> lists) {
  pack();
  const NeighbourArrays arrays{.queries = runtime_.input(queries.values(), queries.dims),
                               .base = tile_array_,
                               .frame = frame_array_,
                               .results = runtime_.inout(lists, k)};
  Loop loop = runtime_.loop(
      queries.count, in_standard_mode([&](Range some) {
        const std::span own = lists.subspan(some.begin * k, some.size() * k);
        choice_.tree ? find_in_tree(queries.slice(some), own)
                     : find(queries.slice(some), current(false), own);
      }),
      neighbours_by_query(shape_, arrays, view_, k, runtime_.portion_bytes() / 4),
      {.name = "neighbours", .chunk = query_chunk(queries.count), .begin_on_cpu = [this] {
         plant();
       }});
  run(loop, queries.count, {0, base_.count});
}

/// Each worker and device keeps lists of its own, which are merged at the end.
template <Real T>
void Index<T>::search_by_base(Rows<T> queries, std::size_t k, std::span<Neighbour<T>> lists) {
  const std::vector<Neighbour<T>> none(k);
  const auto found = runtime_.records<Neighbour<T>>(queries.count, none, merge_lists<T>);
  // Fewer queries than these do not fill enough of a tile to repay the filter, or the packing.
  const bool filtered = choice_.filter && queries.count >= (packing_ && !streams_ ? 3 : 16);
  const NeighbourArrays arrays{.queries = runtime_.broadcast(queries.values()),
                               .base = base_input_,
                               .frame = frame_array_,
                               .results = found};
  const std::size_t chunk =
      std::min(base_.count / 8 / runtime_.workers(), (streams_ ? 1 : 4) * light_chunk(base_.dims));
  runtime_
      .loop(base_.count, in_standard_mode([&](const Chunk& rows) {
              const auto search = [&](const Points<T>& part) {
                find(queries, part, found.local(rows.worker));
              };
              filtered && !filter_fails() ? visit(rows, search)
                                          : search({base_.slice(rows), rows.begin});
            }),
            neighbours_by_base(shape_, arrays, queries.count, k, runtime_.portion_bytes() / 4),
            {.name = "neighbours", .chunk = std::bit_floor(std::max<std::size_t>(chunk, 64))})
      .run();
  std::ranges::copy(found.result(), lists.begin());
}

template <Real T>
SharedArray<Neighbour<T>> Index<T>::search(Rows<T> queries, std::size_t k) {
  auto lists = runtime_.allocate<Neighbour<T>>(queries.count * k);
  if (!choice_.tree && splits_base(runtime_, base_, queries.count, k)) {
    search_by_base(queries, k, lists);
  } else {
    runtime_.for_each(lists.size(), step_of(sizeof(Neighbour<T>)), [&](Range some) {
      std::fill_n(&lists[some.begin], some.size(), Neighbour<T>());
    });
    search_by_query(queries, k, lists);
  }
  if (filter_fails() && !std::exchange(told_, true))
    runtime_.log(Severity::info, "the CPU dropped its filter, which decided too little");
  return lists;
}

template <Real T>
Loop Index<T>::counter(Rows<T> queries, const Array& queries_array, std::span<std::uint32_t> counts,
                       std::span<const T> levels, const Array& levels_array,
                       std::size_t levels_needed, bool exact) {
  ProgramShape shape = shape_;
  if (exact) shape.kernel = Kernel::plain;
  if (!exact) pack();
  if (!exact && choice_.filter) levels = levels.first(levels_needed);
  const NeighbourArrays arrays{.queries = queries_array,
                               .base = tile_array_,
                               .frame = frame_array_,
                               .results = runtime_.inout(counts, level_count)};
  return runtime_.loop(
      queries.count, in_standard_mode([=, this](Range some) {
        count_neighbours(queries.slice(some), current(exact), levels,
                         &counts[some.begin * level_count]);
      }),
      counts_by_query(shape, arrays, view_, levels_array, runtime_.portion_bytes() / 4),
      {.name = "screen", .chunk = query_chunk(2048)});
}

template <Real T>
Loop Index<T>::matcher(Rows<T> queries, const Array& queries_array, std::span<Neighbour<T>> records,
                       std::size_t width) {
  pack();
  const NeighbourArrays arrays{.queries = queries_array,
                               .base = tile_array_,
                               .frame = frame_array_,
                               .results = runtime_.inout(records, width)};
  const auto match = [=, this](Range some) {
    const Matches<T> own = Matches<T>(records, width).slice(some);
    choice_.tree ? match_in_tree(tree_.value(), queries.slice(some), own)
                 : find_matches(queries.slice(some), current(false), own);
  };
  return runtime_.loop(
      queries.count, in_standard_mode(match),
      matches_by_query(shape_, arrays, view_, width, runtime_.portion_bytes() / 4),
      {.name = "radius", .chunk = query_chunk(queries.count), .begin_on_cpu = [this] { plant(); }});
}

template Work work_of_search(const Runtime&, Rows<float>, std::size_t, std::size_t, Kernel);
template Work work_of_search(const Runtime&, Rows<double>, std::size_t, std::size_t, Kernel);
template class Index<float>;
template class Index<double>;

}  // namespace coexec::knn
