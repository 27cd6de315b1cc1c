// `coexec devices --check`: whether a device can be trusted.
#pragma once

#include "kernels/scorers/gpu/arithmetic_check.hpp"

namespace coexec::cli {

/// Checks its arithmetic afresh, and then runs jobs of a real size through each of its scorers,
/// against the CPU's bytes. `index` is among devices().
std::vector<Finding> check_device(std::size_t index, const DeviceInfo& device);

}  // namespace coexec::cli
