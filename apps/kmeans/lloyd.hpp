// Lloyd's algorithm: assign and update until settled.
#pragma once

#include "apps/kmeans/context.hpp"
#include "apps/kmeans/shard.hpp"
#include "apps/kmeans/stop_rule.hpp"

namespace coexec::kmeans {

/// A guess, over this start and those after it.
inline std::size_t passes_left(const Options& options, const Snapshot& snapshot) {
  const std::size_t done = snapshot.current.iterations;
  const std::size_t each = likely_iterations(options, done);
  return each - done + (options.starts - 1 - snapshot.start) * each;
}

/// Goes on from where the snapshot stands.
template <Real T>
Result<T> lloyd(Shard<T>& shard, StopRule<T>& stop_rule, const Options& options,
                const Context& context, Snapshot snapshot) {
  const std::size_t limit = options.iterations.value_or(options.max_iterations);
  State& state = snapshot.current;
  const auto save = [&] {
    if (!context.on_snapshot) return;
    state.centroids.assign(shard.centroids().begin(), shard.centroids().end());
    context.on_snapshot(snapshot);
  };

  shard.restart(std::vector<T>(state.centroids.begin(), state.centroids.end()));
  save();
  Shift shift;
  while (state.iterations < limit && !state.converged) {
    const std::size_t left = passes_left(options, snapshot);
    shard.assign(left);
    shift = shard.update();
    const bool may_stop = ++state.iterations == limit || !options.iterations;
    state.converged = may_stop && stop_rule.settled(shift.squares);

    if (options.on_iteration)
      options.on_iteration({snapshot.start, state.iterations, shift.squares});
    if (!state.converged) shard.rebalance(left - 1);
    save();
  }
  // The labels are to be those of the final centroids.
  if (shift.any) shard.assign(0);
  shard.release();
  return {shard.summarise(),
          {shard.centroids().begin(), shard.centroids().end()},
          state.iterations,
          state.converged};
}

}  // namespace coexec::kmeans
