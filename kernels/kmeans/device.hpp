// The programs of k-means, and the kernels that label rows.
#pragma once

#include "kernels/exact/cluster_sums.hpp"
#include "kernels/kmeans/assign.cl.hpp"
#include "kernels/scorers/gpu/selector.hpp"

namespace coexec {

/// The build options of sums.cl, for about so many words.
std::string sum_options(const DeviceInfo& device, std::size_t spare_bytes, std::size_t words,
                        bool weighted);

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

}  // namespace coexec
