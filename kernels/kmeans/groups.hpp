// Groups of nearby centroids, whose bounds are kept together.
#pragma once

#include <coexec/rows.hpp>

namespace coexec {

/// Halves the points as two-means would, if the first `cut` of `members` had to be one cluster.
void halve(Rows<float> points, std::span<Label> members, std::size_t cut);

}  // namespace coexec
