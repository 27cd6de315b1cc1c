#include "kernels/neighbours/device.hpp"

#include <numbers>
#include <numeric>

#include "kernels/neighbours/neighbours.cl.hpp"
#include "kernels/scorers/gpu/selector.hpp"

namespace coexec {
namespace {

using Count = std::uint32_t;

/// A round's base rows are packed for a filter all at once.
ProgramShape for_rounds(ProgramShape shape) {
  shape.base_rows = std::min(
      shape.base_rows, std::clamp<std::size_t>((std::size_t{1} << 23) / shape.dims, 128, 65536));
  return shape;
}

std::vector<Array> with(const NeighbourArrays& arrays, std::vector<Array> more = {}) {
  more.insert(more.end(), {arrays.queries, arrays.base, arrays.frame, arrays.results});
  return more;
}

Operands operands_of(const NeighbourArrays& arrays, const BufferParameter& base, Count skip,
                     Count count, std::size_t scratch_bytes) {
  constexpr std::size_t shortest_slice = 256;
  return {.rows = arrays.queries,
          .base = base,
          .frame = arrays.frame,
          .skip = skip,
          .count = count,
          .slices = 1 + count / shortest_slice,
          .scratch_bytes = scratch_bytes};
}

/// Its multiples visit each of `count` rows once, and any run of them is spread evenly.
Count even_stride(Count count) {
  auto stride = static_cast<Count>(count / std::numbers::phi);
  while (std::gcd(stride, count) > 1) ++stride;
  return stride;
}

/// `Settle` is the kernel that ends a round.
template <class Settle>
class Rounds {
 public:
  Rounds(NeighbourArrays arrays, const ProgramShape& shape, std::size_t k,
         std::size_t scratch_bytes)
      : arrays_(std::move(arrays)),
        k_(static_cast<Count>(k)),
        room_(2 * k_ + 256),
        row_bytes_(shape.dims * (shape.doubles ? sizeof(double) : sizeof(float))),
        longest_(std::clamp<std::size_t>(scratch_bytes / row_bytes_, 1, shape.base_rows)),
        together_(std::clamp<std::size_t>(scratch_bytes / sizeof(Count) / room_, 1, 16384)),
        scratch_bytes_(scratch_bytes) {}

  /// A round that is n times as long as all before it should add about n × k rows to a shortlist.
  void run(const KernelLauncher& launcher, KernelSelector& selector, std::size_t queries,
           BaseView view) const {
    const auto scratch = [&](std::size_t index, std::size_t bytes) {
      return launcher->scratch(KernelSelector::scratch_used + index, bytes);
    };
    const Buffers buffers{scratch(0, together_ * sizeof(Count)),
                          scratch(1, together_ * room_ * sizeof(Count)),
                          scratch(2, longest_ * row_bytes_), scratch(3, longest_ * sizeof(Count))};
    if (launcher->items.empty()) {
      shortlist(launcher, selector, buffers, {}, 0);
      launcher.run(neighbours_cl::ClearCounts{.counts = buffers.counts,
                                              .count = static_cast<Count>(together_)},
                   selector.tuning(), together_);
      return round(launcher, selector, buffers, {}, {}, {});
    }
    const std::size_t growth = std::clamp<std::size_t>(room_ / 6 / k_, 1, 4);
    for (std::size_t first = 0; first < queries; first += together_) {
      for (Range rows; rows.end < view.count;) {
        const std::size_t wanted = !limits_fall    ? longest_
                                   : rows.end == 0 ? k_ + 128
                                                   : growth * rows.end;
        rows = {rows.end, std::min<std::size_t>(view.count, rows.end + std::min(wanted, longest_))};
        round(launcher, selector, buffers, {first, std::min(queries, first + together_)}, view,
              rows);
      }
    }
  }

 private:
  static constexpr bool limits_fall = std::same_as<Settle, neighbours_cl::SettleLists>;

  struct Buffers {
    _cl_mem* counts;
    _cl_mem* candidates;
    _cl_mem* gathered;
    _cl_mem* numbers;
  };

  void shortlist(const KernelLauncher& launcher, KernelSelector& selector, const Buffers& buffers,
                 Range batch, Count count) const {
    const neighbours_cl::Shortlist kernel{.lists = arrays_.results,
                                          .k = k_,
                                          .counts = buffers.counts,
                                          .candidates = buffers.candidates,
                                          .room = room_,
                                          .batch = static_cast<Count>(batch.begin)};
    selector.run(launcher, operands_of(arrays_, buffers.gathered, 0, count, scratch_bytes_),
                 only(launcher.bind(kernel)), batch);
  }

  void round(const KernelLauncher& launcher, KernelSelector& selector, const Buffers& buffers,
             Range batch, BaseView view, Range rows) const {
    const auto count = static_cast<Count>(rows.size());
    const auto tuning = [&] {
      Tuning plain = selector.tuning();
      plain.items_per_work_item = 1;
      plain.most_groups *= 4;
      return plain;
    };
    launcher.run(neighbours_cl::GatherRound{.base = arrays_.base,
                                            .skip = view.skip,
                                            .count = view.count,
                                            .number = view.number,
                                            .stride = even_stride(view.count),
                                            .done = static_cast<Count>(rows.begin),
                                            .taken = count,
                                            .gathered = buffers.gathered,
                                            .numbers = buffers.numbers},
                 tuning(), 32 * rows.size());
    shortlist(launcher, selector, buffers, batch, count);
    launcher.run(Settle{.queries = arrays_.queries,
                        .batch = static_cast<Count>(batch.begin),
                        .end = static_cast<Count>(batch.end),
                        .base = buffers.gathered,
                        .base_count = count,
                        .numbers = buffers.numbers,
                        .lists = arrays_.results,
                        .k = k_,
                        .counts = buffers.counts,
                        .candidates = buffers.candidates,
                        .room = room_},
                 tuning(), batch.size() * selector.tuning().group_size);
  }

  NeighbourArrays arrays_;
  Count k_;
  Count room_;  ///< In a shortlist.
  std::size_t row_bytes_;
  std::size_t longest_;   ///< Base rows in a round.
  std::size_t together_;  ///< Queries in a batch.
  std::size_t scratch_bytes_;
};

template <class Settle>
DeviceBody rounds_by_query(ProgramShape shape, const NeighbourArrays& arrays,
                           const Scalar<BaseView>& view, std::size_t k, std::size_t scratch_bytes) {
  shape = for_rounds(shape);
  const Rounds<Settle> rounds(arrays, shape, k, scratch_bytes);
  return scoring("shortlist", neighbours_cl::source, with(arrays, {view}), shape,
                 [=](const KernelLauncher& launcher, KernelSelector& selector) {
                   rounds.run(launcher, selector, launcher->items.size(),
                              launcher.value<BaseView>(view));
                 });
}

}  // namespace

DeviceBody neighbours_by_query(const ProgramShape& shape, const NeighbourArrays& arrays,
                               const Scalar<BaseView>& view, std::size_t k,
                               std::size_t scratch_bytes) {
  return rounds_by_query<neighbours_cl::SettleLists>(shape, arrays, view, k, scratch_bytes);
}

DeviceBody matches_by_query(const ProgramShape& shape, const NeighbourArrays& arrays,
                            const Scalar<BaseView>& view, std::size_t width,
                            std::size_t scratch_bytes) {
  return rounds_by_query<neighbours_cl::SettleMatches>(shape, arrays, view, width, scratch_bytes);
}

DeviceBody neighbours_by_base(ProgramShape shape, const NeighbourArrays& arrays,
                              std::size_t queries, std::size_t k, std::size_t scratch_bytes) {
  shape = for_rounds(shape);
  // A filter would pack every base row for the sake of one tile.
  if (shape.kernel == Kernel::automatic) shape.kernel = Kernel::plain;
  const Rounds<neighbours_cl::SettleLists> rounds(arrays, shape, k, scratch_bytes);
  return scoring("shortlist", neighbours_cl::source, with(arrays), shape,
                 [=](const KernelLauncher& launcher, KernelSelector& selector) {
                   const Range items = launcher->items;
                   rounds.run(
                       launcher, selector, queries,
                       {0, static_cast<Count>(items.size()), static_cast<Count>(items.begin)});
                 });
}

DeviceBody counts_by_query(ProgramShape shape, const NeighbourArrays& arrays,
                           const Scalar<BaseView>& view, const Array& levels,
                           std::size_t scratch_bytes) {
  shape = for_rounds(shape);
  const auto longest = static_cast<Count>(shape.base_rows);
  const auto enqueue = [=](const KernelLauncher& launcher, KernelSelector& selector) {
    const auto base = launcher.value<BaseView>(view);
    const KernelCall call =
        launcher.bind(neighbours_cl::CountWithin{.levels = levels, .counts = arrays.results});
    // Once even with no rows, which builds the kernel.
    for (Count done = 0; done == 0 || done < base.count; done += longest) {
      selector.run(launcher,
                   operands_of(arrays, arrays.base, base.skip + done,
                               std::min(longest, base.count - done), scratch_bytes),
                   only(call), {0, launcher->items.size()});
    }
  };
  return scoring("count_within", neighbours_cl::source, with(arrays, {levels, view}), shape,
                 enqueue);
}

DeviceBody neighbours_warm_up(const ProgramShape& shape, bool by_base) {
  const Scalar<_cl_mem*> none(no_buffer);
  const NeighbourArrays arrays{.queries = none, .base = none, .frame = none, .results = none};
  return by_base ? neighbours_by_base(shape, arrays, 0, 1, 0)
                 : neighbours_by_query(shape, arrays, Scalar(BaseView()), 1, 0);
}

}  // namespace coexec
