#pragma once

#include "kernels/common/stored_rows.hpp"
#include "kernels/kmeans/yinyang.hpp"

namespace coexec {

/// Decides by the definition what the filter could not: the `doubtful` rows of a batch among their
/// shortlists, and those `out_of_range` among all centroids. Both lists are in order. Returns what
/// that cost, as Effort::doubt.
template <Real T>
std::size_t recheck(const Panel& panel, const Batch& batch, StoredRows<T> rows, Rows<T> centroids,
                    std::span<const std::uint32_t> doubtful,
                    std::span<const std::uint32_t> out_of_range);

}  // namespace coexec
