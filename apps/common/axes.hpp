// The leading principal axes of some rows, roughly. A filter is right with any, and fast with good
// ones.
#pragma once

#include <coexec/runtime.hpp>

#include <coexec/rows.hpp>

namespace coexec {

/// A matrix with a row for each column of `centred`, and `count` columns: a multiple of 32. Its
/// spectral norm is at most 1.
std::vector<float> principal_axes(const Runtime& runtime, Rows<float> centred, std::size_t count);

/// What that takes, in the time of one product of bytes.
double axes_cost(std::size_t rows, std::size_t dims, std::size_t count);

/// That of a product of float32 values.
constexpr double float_product_cost = 3;

}  // namespace coexec
