// The copies of a mirror's bytes: on the host, in the caller's buffer, and on devices.
#pragma once

#include <coexec/mirror.hpp>

#include "runtime/device/device_set.hpp"

namespace coexec::detail {

class MirrorMemory : public std::enable_shared_from_this<MirrorMemory> {
 public:
  using GiveUp = std::function<bool()>;

  MirrorMemory(const MirrorSpec& spec, const DeviceSet& devices);
  MirrorMemory(const MirrorMemory&) = delete;
  MirrorMemory& operator=(const MirrorMemory&) = delete;
  ~MirrorMemory();

  std::span<std::byte> host() const { return {storage_->item(0), storage_->bytes()}; }
  bool home_is_on_device() const { return buffer_ != nullptr; }
  /// The caller's buffer, if a kernel can be given it. Otherwise a device needs a replica of
  /// storage().
  cl_mem callers_buffer() const { return window_.get(); }
  const std::shared_ptr<ArrayState>& storage() const { return storage_; }
  CoherenceDirectory& directory() { return directory_; }
  /// Of the copy that this device's kernels use.
  Location used_by(const Device& device) const { return window_ ? in_buffer : device.location(); }

  /// The caller may have changed the home.
  void start_from_home();
  void complete_home(const GiveUp& give_up);
  /// Throws Error if the only copy was on a device that is lost.
  void bring_to_host(Range bytes, const GiveUp& give_up);

  bool held = false;

 private:
  /// The caller's buffer, which is on the adopted device.
  static constexpr Location in_buffer = ~Location{0};

  std::shared_ptr<Device> device_of(Location location) const;
  void read(Session& session, Location source, Range bytes);

  std::shared_ptr<DeviceList> devices_;
  std::shared_ptr<Device> adopted_;
  std::shared_ptr<void> owned_;
  std::shared_ptr<ArrayState> storage_;
  Buffer buffer_;  ///< The window, if there is one: transfers and kernels must use the same object.
  std::size_t offset_ = 0;
  Buffer window_;
  CoherenceDirectory directory_;
};

}  // namespace coexec::detail
