// The device bodies of k-means.
#pragma once

#include "kernels/exact/cluster_sums.hpp"
#include "kernels/kmeans/assign.cl.hpp"
#include "kernels/kmeans/seed.cl.hpp"
#include "kernels/scorers/gpu/selector.hpp"

namespace coexec {

/// For the kernels of assign.cl. No program here depends on the values in the rows, so each can be
/// built while they are still being read.
ProgramShape assign_shape(ProgramShape shape, bool weighted);

/// Whether that program can scale centroids to unit length.
inline bool scales_to_unit(const DeviceInfo& device) { return device.doubles && device.denormals; }

/// The scratch buffer that the calls below use.
constexpr std::size_t lists_scratch = KernelSelector::scratch_used;

/// What does the work of these kernels, with any scorer. Valid during this launch.
Calls assign_calls(const KernelLauncher& launcher, const assign_cl::Assign& kernel);
Calls measure_calls(const KernelLauncher& launcher, const assign_cl::Measure& kernel);

DeviceBody measure_body(const ProgramShape& shape, const Operands& in,
                        const assign_cl::Measure& kernel);

/// The shape's base rows are the candidates.
DeviceBody seed_body(ProgramShape shape, bool weighted, const seed_cl::TryCandidates& kernel);

/// With no arrays, for a loop of no items. It builds that program.
DeviceBody seed_warm_up(const ProgramShape& shape, bool weighted);

}  // namespace coexec
