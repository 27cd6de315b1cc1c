// The rows within a radius, on the CPU.
#pragma once

#include "kernels/distance/matches.hpp"
#include "kernels/neighbours/points.hpp"

namespace coexec {

/// Adds the base's rows to each query's matches. The first query has the lowest `first`.
template <Real T>
void find_matches(Rows<T> queries, const Points<T>& base, const Matches<T>& matches);

}  // namespace coexec
