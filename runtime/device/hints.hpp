// What earlier runs learnt of this machine's devices. It decides when they are opened, and never a
// result.
#pragma once

#include <map>
#include <mutex>
#include <span>

#include <coexec/types.hpp>

#include "runtime/base/cache_folder.hpp"

namespace coexec::detail {

/// Each is 0 if it is not known.
struct DeviceHint {
  double opening_seconds = 0;  ///< To list the devices, and make this one's context.
  double bus_rate = 0;         ///< In bytes a second.
  double speed = 0;            ///< Against the CPU, in the last loop that timed both.
};

/// Any thread may use it. The file is read when it is first needed.
class Hints {
 public:
  explicit Hints(CacheFolder folder) : folder_(std::move(folder)) {}

  /// Whether a device would repay its opening, for this much work on the CPU over this much data.
  bool worth_opening(double seconds, std::size_t bytes);
  void listed(std::span<const DeviceInfo> present);
  DeviceHint of(const DeviceInfo& device);
  /// Writes the file, if that changes it plainly.
  void learn(const DeviceInfo& device, const DeviceHint& measured);

 private:
  struct Entry {
    bool automatic = false;  ///< It is opened without being named.
    DeviceHint hint;
  };

  void load();
  void save() const;

  CacheFolder folder_;
  std::mutex mutex_;
  bool loaded_ = false;
  /// By driver and device. Unset on a machine whose devices have never been listed.
  std::optional<std::map<std::string, Entry>> entries_;
  /// Of the file that was read. Long ago if none was.
  std::filesystem::file_time_type written_ = std::filesystem::file_time_type::min();
};

}  // namespace coexec::detail
