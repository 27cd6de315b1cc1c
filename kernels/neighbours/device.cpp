#include "kernels/neighbours/device.hpp"

#include "kernels/device/pathfinder.hpp"

namespace coexec {
namespace {

using Count = std::uint32_t;

/// A round's base rows are packed for a filter all at once.
ProgramShape for_rounds(ProgramShape shape) {
  shape.centroids = std::min(
      shape.centroids, std::clamp<std::size_t>((std::size_t{1} << 23) / shape.dims, 128, 65536));
  shape.defines = " -DNEIGHBOURS";
  return shape;
}

template <class... More>
DeviceBody body_of(const NeighbourArrays& arrays, const More&... more) {
  return Runtime::kernel(distance_source(), "", arrays.queries, arrays.base, arrays.frame,
                         arrays.results, more...);
}

Call call_of(const Launch& launch, const char* name, Count skip, Count count) {
  constexpr std::size_t shortest_slice = 256;
  const std::span buffers = launch.buffers;
  return {name,       buffers[0],
          buffers[1], buffers[2],
          count,      {buffers[0], buffers[1], buffers[2], skip, count},
          skip,       1 + count / shortest_slice};
}

struct Rounds {
  /// Each round is as long as all before it, so it should add about k rows to a shortlist.
  void run(const Launch& launch, Pathfinder& finder, std::size_t queries, BaseView view) const {
    const auto room = static_cast<Count>(2 * k + 256);
    const std::size_t together =
        std::clamp<std::size_t>(scratch_bytes / sizeof(Count) / room, 1, 16384);
    _cl_mem* counts = launch.scratch(Scoring::scratch_used, together * sizeof(Count));
    _cl_mem* candidates =
        launch.scratch(Scoring::scratch_used + 1, together * room * sizeof(Count));
    const auto round = [&](Range batch, Count done, Count count, Count listed) {
      Call call = call_of(launch, "shortlist", view.skip + done, count);
      call.arguments.insert(call.arguments.end(),
                            {launch.buffers[3], static_cast<Count>(k), counts, candidates, listed,
                             static_cast<Count>(batch.begin)});
      if (listed > 0) finder.run(launch, call, batch);
      call.arguments.insert(call.arguments.end(),
                            {static_cast<Count>(batch.end), view.number + done});
      Tuning tuning = finder.tuning();
      tuning.items_per_work_item = 1;
      tuning.most_groups *= 4;
      launch.run("settle_lists", tuning, batch.size() * tuning.group_size, call.arguments);
    };
    if (launch.items.empty()) return round({}, 0, 0, room);

    for (std::size_t first = 0; first < queries; first += together) {
      const Range batch{first, std::min(queries, first + together)};
      for (Count done = 0, count = 0; done < view.count; done += count) {
        count = std::min<std::size_t>(
            {view.count - done, done == 0 ? k + 128 : done, done == 0 ? view.count : longest});
        round(batch, done, count, done == 0 ? 0 : room);
      }
    }
  }

  std::size_t k;
  std::size_t longest;
  std::size_t scratch_bytes;
};

}  // namespace

DeviceBody neighbours_by_query(ProgramShape shape, const NeighbourArrays& arrays,
                               const Scalar<BaseView>& view, std::size_t k,
                               std::size_t scratch_bytes) {
  shape = for_rounds(shape);
  return scored(body_of(arrays, view), shape,
                [rounds = Rounds{k, shape.centroids, scratch_bytes}](const Launch& launch,
                                                                     Pathfinder& finder) {
                  rounds.run(launch, finder, launch.items.size(),
                             launch.arguments().back().as<BaseView>());
                });
}

DeviceBody neighbours_by_base(ProgramShape shape, const NeighbourArrays& arrays,
                              std::size_t queries, std::size_t k, std::size_t scratch_bytes) {
  shape = for_rounds(shape);
  // A filter would pack every base row for the sake of one tile.
  if (shape.kernel == Kernel::automatic) shape.kernel = Kernel::plain;
  return scored(body_of(arrays), shape,
                [queries, rounds = Rounds{k, shape.centroids, scratch_bytes}](const Launch& launch,
                                                                              Pathfinder& finder) {
                  rounds.run(launch, finder, queries,
                             {0, static_cast<Count>(launch.items.size()),
                              static_cast<Count>(launch.items.begin)});
                });
}

DeviceBody counts_by_query(ProgramShape shape, const NeighbourArrays& arrays,
                           const Scalar<BaseView>& view, const Array& levels) {
  shape = for_rounds(shape);
  return scored(
      body_of(arrays, levels, view), shape,
      [longest = static_cast<Count>(shape.centroids)](const Launch& launch, Pathfinder& finder) {
        const auto view = launch.arguments().back().as<BaseView>();
        // Once even with no rows, which builds the kernel.
        for (Count done = 0; done == 0 || done < view.count; done += longest) {
          Call call = call_of(launch, "count_within", view.skip + done,
                              std::min(longest, view.count - done));
          call.arguments.insert(call.arguments.end(), {launch.buffers[4], launch.buffers[3]});
          finder.run(launch, call, {0, launch.items.size()});
        }
      });
}

}  // namespace coexec
