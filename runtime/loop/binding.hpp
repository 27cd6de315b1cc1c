// A loop's device body on one device.
#pragma once

#include <coexec/device_body.hpp>

#include "runtime/device/device.hpp"

namespace coexec::detail {

struct Binding {
  enum class Status { preparing, ready, unfit };

  bool ready() const { return status == Status::ready && !device->lost(); }
  bool out() const { return status == Status::unfit || device->lost(); }

  std::shared_ptr<Device> device;
  std::shared_ptr<const DeviceBody> body;
  std::size_t grain = 1;
  /// The mirrors that need room. They may be swapped while the device prepares.
  std::vector<std::shared_ptr<ArrayState>> mirrored;
  std::atomic<Status> status = Status::preparing;
  std::string unfit_because;
  /// How many are busy, on average, with the copies that every pass needs.
  std::atomic<double> copying_cores = 0;

  // The feeding thread's own.
  Tuning tuning;
  double seconds_per_item = 0;  ///< An upper estimate, for deadlines and to keep launches short.
  double chunk_seconds = 0;     ///< Of the last launch that had no more than a chunk.
  std::size_t largest_launch = 0;
  double waited_seconds = 0;
  double waited_cpu_seconds = 0;
};

}  // namespace coexec::detail
