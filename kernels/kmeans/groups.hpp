#pragma once

#include <vector>

#include <coexec/rows.hpp>

namespace coexec {

/// An order of the points in which each run of `size` lies close together.
std::vector<Label> order_in_groups(Rows<float> points, std::size_t size);

}  // namespace coexec
