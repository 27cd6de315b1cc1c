#include "kernels/neighbours/device.hpp"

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

Operands operands_of(const NeighbourArrays& arrays, Count skip, Count count) {
  constexpr std::size_t shortest_slice = 256;
  return {.rows = arrays.queries,
          .base = arrays.base,
          .frame = arrays.frame,
          .skip = skip,
          .count = count,
          .slices = 1 + count / shortest_slice};
}

struct Rounds {
  /// Each round is as long as all before it, so it should add about k rows to a shortlist.
  void run(const KernelLauncher& launcher, KernelSelector& selector, std::size_t queries,
           BaseView view) const {
    const Count room = 2 * k + 256;
    const std::size_t together =
        std::clamp<std::size_t>(scratch_bytes / sizeof(Count) / room, 1, 16384);
    _cl_mem* counts = launcher->scratch(KernelSelector::scratch_used, together * sizeof(Count));
    _cl_mem* candidates =
        launcher->scratch(KernelSelector::scratch_used + 1, together * room * sizeof(Count));
    const auto round = [&](Range batch, Count done, Count count, Count listed) {
      const auto first = static_cast<Count>(batch.begin);
      const neighbours_cl::Shortlist shortlist{.lists = arrays.results,
                                               .k = k,
                                               .counts = counts,
                                               .candidates = candidates,
                                               .room = listed,
                                               .batch = first};
      if (listed > 0)
        selector.run(launcher, operands_of(arrays, view.skip + done, count),
                     launcher.bind(shortlist), batch);
      Tuning tuning = selector.tuning();
      tuning.items_per_work_item = 1;
      tuning.most_groups *= 4;
      launcher.run(neighbours_cl::SettleLists{.queries = arrays.queries,
                                              .batch = first,
                                              .end = static_cast<Count>(batch.end),
                                              .base = arrays.base,
                                              .skip = view.skip + done,
                                              .base_count = count,
                                              .number = view.number + done,
                                              .lists = arrays.results,
                                              .k = k,
                                              .counts = counts,
                                              .candidates = candidates,
                                              .room = listed},
                   tuning, batch.size() * tuning.group_size);
    };
    if (launcher->items.empty()) return round({}, 0, 0, room);

    for (std::size_t first = 0; first < queries; first += together) {
      const Range batch{first, std::min(queries, first + together)};
      for (Count done = 0, count = 0; done < view.count; done += count) {
        count = std::min<std::size_t>(
            {view.count - done, done == 0 ? k + 128 : done, done == 0 ? view.count : longest});
        round(batch, done, count, done == 0 ? 0 : room);
      }
    }
  }

  NeighbourArrays arrays;
  Count k;
  std::size_t longest;
  std::size_t scratch_bytes;
};

}  // namespace

DeviceBody neighbours_by_query(ProgramShape shape, const NeighbourArrays& arrays,
                               const Scalar<BaseView>& view, std::size_t k,
                               std::size_t scratch_bytes) {
  shape = for_rounds(shape);
  const Rounds rounds{arrays, static_cast<Count>(k), shape.base_rows, scratch_bytes};
  return scoring(neighbours_cl::source, with(arrays, {view}), shape,
                 [=](const KernelLauncher& launcher, KernelSelector& selector) {
                   rounds.run(launcher, selector, launcher->items.size(),
                              launcher.value<BaseView>(view));
                 });
}

DeviceBody neighbours_by_base(ProgramShape shape, const NeighbourArrays& arrays,
                              std::size_t queries, std::size_t k, std::size_t scratch_bytes) {
  shape = for_rounds(shape);
  // A filter would pack every base row for the sake of one tile.
  if (shape.kernel == Kernel::automatic) shape.kernel = Kernel::plain;
  const Rounds rounds{arrays, static_cast<Count>(k), shape.base_rows, scratch_bytes};
  return scoring(neighbours_cl::source, with(arrays), shape,
                 [=](const KernelLauncher& launcher, KernelSelector& selector) {
                   const Range items = launcher->items;
                   rounds.run(
                       launcher, selector, queries,
                       {0, static_cast<Count>(items.size()), static_cast<Count>(items.begin)});
                 });
}

DeviceBody counts_by_query(ProgramShape shape, const NeighbourArrays& arrays,
                           const Scalar<BaseView>& view, const Array& levels) {
  shape = for_rounds(shape);
  const auto longest = static_cast<Count>(shape.base_rows);
  const auto enqueue = [=](const KernelLauncher& launcher, KernelSelector& selector) {
    const auto base = launcher.value<BaseView>(view);
    const KernelCall call =
        launcher.bind(neighbours_cl::CountWithin{.levels = levels, .counts = arrays.results});
    // Once even with no rows, which builds the kernel.
    for (Count done = 0; done == 0 || done < base.count; done += longest) {
      selector.run(launcher,
                   operands_of(arrays, base.skip + done, std::min(longest, base.count - done)),
                   call, {0, launcher->items.size()});
    }
  };
  return scoring(neighbours_cl::source, with(arrays, {levels, view}), shape, enqueue);
}

DeviceBody neighbours_warm_up(const ProgramShape& shape, bool by_base) {
  const Scalar<_cl_mem*> none(no_buffer);
  const NeighbourArrays arrays{.queries = none, .base = none, .frame = none, .results = none};
  return by_base ? neighbours_by_base(shape, arrays, 0, 1, 0)
                 : neighbours_by_query(shape, arrays, Scalar(BaseView()), 1, 0);
}

}  // namespace coexec
