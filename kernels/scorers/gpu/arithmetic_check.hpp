// Whether a device's arithmetic is what the definition and the error bounds take it to be.
#pragma once

#include "kernels/common/parameters.hpp"

namespace coexec {

struct Finding {
  std::string operation;
  bool sound = true;
  std::string detail;  ///< What was measured, or the first wrong value.
};

/// Compares a few thousand hard cases of each operation with the host's values, and remembers the
/// verdict for the driver. Uses the first three scratch buffers, and frees them.
std::vector<Finding> check_arithmetic(const KernelLauncher& launcher, const DeviceInfo& device,
                                      bool doubles);

/// The device as the check finds it, or found it in an earlier run: one that claims denormals may
/// flush them. Throws Unfit if it cannot give the definition's bits in this precision.
DeviceInfo trusted(const KernelLauncher& launcher, DeviceInfo device, bool doubles);

}  // namespace coexec
