// The caller's kernel, built again on one side so that it can be launched in parts.
#pragma once

#include "runtime/device/device.hpp"
#include "runtime/opencl/kernel_source.hpp"
#include "runtime/share/grid.hpp"

namespace coexec::detail {

/// One of the kernel's, as its compiler describes it.
struct Parameter {
  enum class Space { by_value, local, memory };

  Space space = Space::by_value;
  bool qualified_const = false;
  /// The bytes of the widest scalar in what it points to: what one write may change together.
  std::size_t unit = 1;
  bool real = false;          ///< All of its scalars are floats of that size.
  bool known_type = false;    ///< Its definition is in sight.
  bool seen_written = false;  ///< In a pass, whatever its qualifier.
};

struct SplitKernel {
  enum class Status { building, ready, failed };

  /// Starts the build on the device's own thread, which calls `after` when it has ended.
  static std::shared_ptr<SplitKernel> build(Device& device,
                                            std::shared_ptr<const KernelSource> source,
                                            const Grid& grid, std::function<void()> after);

  std::atomic<Status> status = Status::building;
  std::string failure;
  Kernel kernel;
  std::vector<Parameter> parameters;
  std::size_t local_bytes = 0;       ///< That it declares.
  double seconds_per_work_item = 0;  ///< The CPU's thread's own, for deadlines.
};

}  // namespace coexec::detail
