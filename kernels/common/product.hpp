// A product of float32 matrices, for principal axes. No result depends on its bits.
#pragma once

#include <coexec/rows.hpp>

namespace coexec {

/// Writes a × b. `b` has a row for each column of `a`, and a multiple of 32 columns.
void multiply(Rows<float> a, Rows<float> b, float* out);

}  // namespace coexec
