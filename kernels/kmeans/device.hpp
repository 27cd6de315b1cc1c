// The device bodies of k-means.
#pragma once

#include "kernels/exact/cluster_sums.hpp"
#include "kernels/kmeans/assign.cl.hpp"
#include "kernels/kmeans/seed.cl.hpp"
#include "kernels/scorers/gpu/selector.hpp"

namespace coexec {

/// For both kernels of assign.cl. No program here depends on the values in the rows, so each can be
/// built while they are still being read.
ProgramShape assign_shape(ProgramShape shape, bool weighted);

/// `kernel` is assign_cl::Assign or assign_cl::Measure.
template <class Signature>
DeviceBody assign_body(const ProgramShape& shape, const Operands& in, const Signature& kernel) {
  return scoring(assign_cl::source, arrays_of(in, kernel), shape,
                 [=](const KernelLauncher& launcher, KernelSelector& selector) {
                   selector.run(launcher, in, launcher.bind(kernel), {0, launcher->items.size()});
                 });
}

/// The shape's base rows are the candidates.
DeviceBody seed_body(ProgramShape shape, bool weighted, const seed_cl::TryCandidates& kernel);

/// Bodies with no arrays, for loops of no items. They build the programs of the two above.
DeviceBody assign_warm_up(const ProgramShape& shape, bool weighted);
DeviceBody seed_warm_up(const ProgramShape& shape, bool weighted);

}  // namespace coexec
