// How much a fit will do, as far as its shape tells. Devices open by it, before the rows are
// scanned.
#pragma once

#include "apps/kmeans/context.hpp"

namespace coexec::kmeans {

/// For a table of this many values, whose shape is not known yet.
double fit_core_seconds(double values, const Options& options, std::span<const std::size_t> ks);

/// `all_rows` are those of all the ranks.
template <Real T>
Work work_of_fit(const StoredProblem<T>& problem, std::size_t all_rows, const Options& options,
                 std::span<const std::size_t> ks);

template <Real T>
Work work_of_labelling(const StoredProblem<T>& problem, const Options& options);

}  // namespace coexec::kmeans
