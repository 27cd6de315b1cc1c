// The OpenCL program of k-means, and its shape on each device.
#pragma once

#include <algorithm>
#include <cmath>

#include <coexec/device_body.hpp>

#include "kernels/exact/cluster_sums.hpp"

namespace coexec {

std::string kmeans_source();

/// What the program is built for.
struct ProgramShape {
  bool doubles = false;
  std::size_t dims = 0;
  bool weighted = false;
  std::size_t centroids = 0;
  std::size_t sum_words = 0;  ///< The size of the kernel's partial.
  std::string defines;

  /// With the `assign` kernel.
  ProgramShape summing(const SumLayout& layout) const;
  /// With the `try_candidates` kernel.
  ProgramShape seeding() const;

  Tuning operator()(const DeviceInfo& device) const;
};

/// Whether a device that flushes denormals must take care over these centroids: see distance.cl.
template <Real T>
bool delicate(std::span<const T> values) {
  return std::same_as<T, float> &&
         std::ranges::any_of(values, [](T x) { return x != 0 && std::abs(x) < T(0x1p-39); });
}

}  // namespace coexec
