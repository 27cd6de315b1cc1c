// Nearest neighbours on the CPU. Distance and selection are fused: no matrix of distances is made.
#pragma once

#include "kernels/distance/list.hpp"
#include "kernels/neighbours/points.hpp"

namespace coexec {

/// Brings each query's list, an equal part of `lists`, up to date with the base. Returns how many
/// queries the filter was of no use to.
template <Real T>
std::size_t find_neighbours(Rows<T> queries, const Points<T>& base, std::span<Neighbour<T>> lists);

/// Adds to `counts[query × level_count + level]` the base rows within each squared distance of
/// `levels`, which has one or all. With a filter, it may miss those near the edge.
template <Real T>
void count_neighbours(Rows<T> queries, const Points<T>& base, std::span<const T> levels,
                      std::uint32_t* counts);

}  // namespace coexec
