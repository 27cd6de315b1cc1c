#pragma once

#include "kernels/scorers/gpu/scorer.hpp"

namespace coexec {

/// The scratch buffers that the check takes, after the scorer's. They are the caller's to free.
constexpr std::size_t check_scratch_used = 4;

/// Whether a filter keeps within its error bound on this device, for every pair of an input that
/// is full of near-ties. That has the job's width, and its number of base rows up to 1,024.
bool keeps_its_bound(const KernelLauncher& launcher, Scorer& filter);

}  // namespace coexec
