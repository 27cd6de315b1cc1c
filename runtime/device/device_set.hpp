// The devices of one runtime. Unless the options need them at once, they are not even listed until
// enough work is in sight to repay it: listing alone can take a driver a second.
#pragma once

#include "runtime/device/device.hpp"

namespace coexec::detail {

using Devices = std::vector<std::shared_ptr<Device>>;

/// Shared with threads that may be left behind. It only grows, and lost devices stay in it.
class DeviceList {
 public:
  void assign(Devices devices);
  Devices all() const;
  std::size_t size() const { return size_; }
  /// Null for a device of another runtime.
  std::shared_ptr<Device> at(Location location) const;

 private:
  mutable std::mutex mutex_;
  Devices devices_;
  std::atomic<std::size_t> size_ = 0;
};

class DeviceSet {
 public:
  DeviceSet(const Options& options, cl_command_queue adopted, std::shared_ptr<Log> log);
  DeviceSet(const DeviceSet&) = delete;
  DeviceSet& operator=(const DeviceSet&) = delete;
  ~DeviceSet();

  const std::shared_ptr<DeviceList>& list() const { return list_; }
  /// Whether devices could still be looked for.
  bool dormant() const { return dormant_; }
  bool has_threads() const { return started_ || list_->size() > 0; }
  /// Starts looking in the background, if this much work would repay it.
  void consider_opening(double seconds_in_sight, std::size_t bytes);
  /// Calls `visit` on each device, in the background, once those that are being looked for are
  /// found.
  void when_listed(std::function<void(const std::shared_ptr<Device>&)> visit);
  /// Keeps for later runs what has been learnt of the devices.
  void remember();
  /// As Runtime::finish_builds.
  void finish_builds();
  /// Looks, whatever the work, and waits for the answer.
  void open_and_wait();
  /// The device of the caller's queue, or null.
  std::shared_ptr<Device> adopted() const;

 private:
  struct Listing {
    /// Not to be read until it is `done`. Each caller gets an exception of its own from it.
    std::optional<std::string> failure;
    EventCount done;
    Deadline deadline;
  };

  void start_listing(bool required, bool awaited);
  void await_listing(bool required);

  Options options_;
  std::shared_ptr<Log> log_;
  std::shared_ptr<Hints> hints_;
  std::shared_ptr<DeviceList> list_ = std::make_shared<DeviceList>();
  std::shared_ptr<Listing> listing_ = std::make_shared<Listing>();
  std::atomic<bool> dormant_ = false;
  std::atomic<bool> started_ = false;
  /// A driver's own threads start from this one, and inherit its priority.
  TaskThread opener_{TaskThread::Priority::urgent};
};

}  // namespace coexec::detail
