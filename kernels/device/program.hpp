// The OpenCL program that measures rows against centroids, and its shape on each device.
#pragma once

#include <algorithm>
#include <cmath>

#include <coexec/device_body.hpp>

#include "kernels/exact/cluster_sums.hpp"

namespace coexec {

std::string distance_source();

/// `lanes` is the definition on vectors of rows, which suits a CPU. The rest are as in group.cl.
enum class Scorer { lanes, tiled, tensor, gemm };

/// What the program is built for.
struct ProgramShape {
  bool doubles = false;
  std::size_t dims = 0;
  bool weighted = false;
  std::size_t centroids = 0;
  Kernel kernel = Kernel::automatic;
  bool bounds = false;
  std::size_t sum_words = 0;  ///< The size of the kernel's partial.
  std::string defines;

  /// With the `assign` kernel.
  ProgramShape summing(const SumLayout& layout) const;
  /// With the `try_candidates` kernel.
  ProgramShape seeding() const;

  Tuning tuning(const DeviceInfo& device, Scorer scorer) const;
  Tuning operator()(const DeviceInfo& device) const { return tuning(device, Scorer::lanes); }
};

/// Whether a device has the work-groups and the local memory for any scorer but `lanes`.
bool runs_groups(const DeviceInfo& device);
/// Otherwise the tensor scorer runs a slow twin of the instruction.
inline bool has_tensor_cores(const DeviceInfo& device) { return device.nvidia_generation >= 8; }

/// Whether a device that flushes denormals must take care over these centroids: see distance.cl.
template <Real T>
bool delicate(std::span<const T> values) {
  return std::same_as<T, float> &&
         std::ranges::any_of(values, [](T x) { return x != 0 && std::abs(x) < T(0x1p-39); });
}

}  // namespace coexec
