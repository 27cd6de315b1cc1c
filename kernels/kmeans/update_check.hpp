#pragma once

#include "kernels/scorers/gpu/shape.hpp"

namespace coexec {

/// The scratch buffers that the check takes, and frees.
constexpr std::size_t update_check_scratch_used = 6;

/// Whether a device's means and movement have the host's bits, for sums that lie on and beside
/// rounding ties, denormals among them. `tuning` is for assign.cl, with an item to a work-item.
bool updates_exactly(const KernelLauncher& launcher, const ProgramShape& shape,
                     const Tuning& tuning, std::size_t first_scratch);

}  // namespace coexec
