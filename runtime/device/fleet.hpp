// The devices of one runtime. Unless the options need them at once, they are not even listed until
// a loop has enough work left to repay it: listing alone can take a driver a second.
#pragma once

#include <set>

#include "runtime/device/device.hpp"

namespace coexec::detail {

using Devices = std::vector<std::shared_ptr<Device>>;

class Fleet {
 public:
  Fleet(const Options& options, cl_command_queue adopted);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  ~Fleet();

  /// Whether devices could still be looked for.
  bool dormant() const { return dormant_; }
  bool has_threads() const { return listing_ || size() > 0; }
  /// Starts looking in the background.
  void wake();
  /// The same, and waits for the answer.
  void wake_and_wait();
  /// The device of the caller's queue, or null.
  std::shared_ptr<Device> adopted() const;
  /// The list only grows, and lost devices stay in it.
  Devices devices() const;
  std::size_t size() const { return roll_->size; }

  /// Queues a warning, unless the same one has been given.
  void warn(const std::string& message);
  /// Takes the queued warnings, with one for each device that has been lost.
  std::vector<std::string> take_warnings();

 private:
  /// Shared with the opener, which may be left behind.
  struct Roll {
    std::mutex mutex;
    Devices devices;
    std::atomic<std::size_t> size = 0;
    std::exception_ptr failure;
    Bell listed;
    Deadline deadline;
  };

  void start_listing(bool required);
  void await_listing(bool required);

  Options options_;
  std::shared_ptr<Roll> roll_ = std::make_shared<Roll>();
  std::atomic<bool> dormant_ = false;
  std::atomic<bool> listing_ = false;
  Agent opener_;
  std::mutex warnings_mutex_;
  std::set<std::string> given_;
  std::set<const Device*> mourned_;
  std::vector<std::string> pending_;
};

}  // namespace coexec::detail
