// The device's half of the search of a hierarchy.
#pragma once

#include "kernels/kmeans/cells.cl.hpp"
#include "kernels/scorers/gpu/arithmetic_check.hpp"
#include "kernels/scorers/gpu/shape.hpp"

namespace coexec {

inline DeviceBody cells_body(const ProgramShape& shape, const cells_cl::SearchCells& kernel) {
  return launching(cells_cl::source, arrays_of(kernel), [=](const DeviceInfo& device) {
    return [=, tuning = std::make_shared<std::optional<Tuning>>()](const KernelLauncher& launcher) {
      if (!*tuning)
        *tuning = shape.tuning(trusted(launcher, device, shape.doubles), ScorerKind::lanes);
      launcher.run_on_items(kernel, **tuning);
    };
  });
}

}  // namespace coexec
