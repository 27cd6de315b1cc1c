// The device bodies of k-means.
#pragma once

#include "kernels/exact/cluster_sums.hpp"
#include "kernels/kmeans/assign.cl.hpp"
#include "kernels/kmeans/seed.cl.hpp"
#include "kernels/scorers/gpu/selector.hpp"

namespace coexec {

/// For assign.cl. Without `sums`, it has only `measure`.
ProgramShape assign_shape(ProgramShape shape, const SumLayout* sums, bool bounds);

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

}  // namespace coexec
