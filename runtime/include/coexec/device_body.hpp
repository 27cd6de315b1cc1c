// The half of a loop that runs on a device: an OpenCL kernel, or a callback that enqueues work.
#pragma once

#include <coexec/array.hpp>
#include <coexec/types.hpp>

namespace coexec {

/// How a kernel is built and launched on one device.
struct Tuning {
  std::string build_options;
  std::size_t group_size = 0;  ///< 0 leaves it to the runtime.
  std::size_t items_per_work_item = 1;
  /// Above 0, the most work-groups to launch: the kernel then strides over its items.
  std::size_t most_groups = 0;
  /// If not empty, why this device cannot run the kernel. It then sits the loop out.
  std::string unsuitable;
};

/// What a callback is given. The handles are lent for the call; do not release them.
struct Launch {
  Range items;
  _cl_command_queue* queue = nullptr;
  std::span<_cl_mem* const> buffers;  ///< One for each of the body's arrays, as a kernel has them.
};

/// Made by Runtime::kernel or Runtime::callback.
///
/// Its functions run on a device's thread, which outlives the loop if the driver hangs. They must
/// capture by value.
struct DeviceBody {
  std::string source;
  std::string name;
  std::function<Tuning(const DeviceInfo&)> tune;
  /// In place of a kernel. Returns the event of its last command, which the runtime releases, or
  /// null to mean everything that it enqueued.
  std::function<_cl_event*(const Launch&)> enqueue;
  std::vector<Array> arguments;

  DeviceBody tuned(std::function<Tuning(const DeviceInfo&)> choose) && {
    tune = std::move(choose);
    return std::move(*this);
  }
};

}  // namespace coexec
