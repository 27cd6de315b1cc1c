// Loop::check for a shared kernel.
#pragma once

#include "runtime/share/shared_kernel.hpp"

namespace coexec::detail {

/// Runs the call as a plain launch of `kernel`, then half on each side, then all on the CPU, and
/// puts the buffers back after each. One that cannot be split is a plain launch, and is not run.
std::vector<Mismatch> compare_with_plain(SharedKernel& shared, const Call& call, cl_kernel kernel,
                                         double tolerance);

}  // namespace coexec::detail
