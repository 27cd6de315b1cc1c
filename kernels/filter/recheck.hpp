#pragma once

#include "kernels/filter/sieve.hpp"

namespace coexec {

/// Decides by the definition what the sieve could not: the `doubtful` rows of a batch among their
/// shortlists, and the `wild` rows among all centroids. Both lists are in order.
template <Real T>
void recheck(const Panel& panel, const Batch& batch, Rows<T> rows, Rows<T> centroids,
             std::span<const std::uint32_t> doubtful, std::span<const std::uint32_t> wild);

}  // namespace coexec
