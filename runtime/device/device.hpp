// One OpenCL device, as the rest of the runtime sees it.
//
// Every driver call is made on one of the device's own two threads, under a deadline. Whoever waits
// for the device checks that deadline, and abandons the device if it passes. From then on its
// threads cannot reach the caller's memory, however late the driver returns.
#pragma once

#include "runtime/base/event_count.hpp"
#include "runtime/device/hints.hpp"
#include "runtime/device/session.hpp"

namespace coexec::detail {

/// The time by which a thread should be out of the driver.
class Deadline {
 public:
  void set(double seconds) { at_ = in_seconds(seconds); }
  void clear() { at_ = Clock::time_point::max(); }
  bool passed() const { return Clock::now() > at_.load(); }

 private:
  std::atomic<Clock::time_point> at_ = Clock::time_point::max();
};

/// Opening a device or building a program may take this many times Options::patience.
constexpr double startup_patience = 6;

class Device : public std::enable_shared_from_this<Device> {
 public:
  /// Opens nothing yet. `adopted` may be null. Finding it has taken `listing_seconds`.
  Device(Found found, const Options& options, Queue adopted, std::shared_ptr<Log> log,
         double listing_seconds = 0, const DeviceHint& hint = {});
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const DeviceInfo& info() const { return found_.info; }
  Location location() const { return location_; }
  Log& log() const { return *log_; }
  cl_command_queue adopted() const { return adopted_.get(); }
  double patience() const { return options_.patience; }

  /// Runs `task` on the feeding thread, opening the device first, and then `after`, whatever has
  /// happened. If `task` throws, the device is abandoned.
  void feed(std::function<void(Session&)> task, std::function<void()> after);
  /// Runs `task` on the second thread, so that it need not wait for a launch, and waits for it.
  /// False if the device is lost.
  bool fetch(std::function<void(Session&)> task, const std::function<bool()>& cancelled);
  /// As fetch(), to bring a cache's items to the host.
  bool recall(const std::shared_ptr<ArrayState>& cache, Range items,
              const std::function<bool()>& cancelled);
  /// For the feeding thread: what it does next should take no longer than this.
  void set_deadline(double seconds);
  /// The same for what may build a program, which gets the time for that.
  void allow_building();
  bool may_be_building() const { return may_be_building_; }

  /// Hold this to touch the caller's memory, and call no driver meanwhile. Throws if the device
  /// has been abandoned.
  [[nodiscard]] HostAccess host_access();
  /// Until those that hold it now have let go.
  void await_host_access();
  /// Gives one warning, unless it is being closed.
  void abandon(const std::string& reason, bool closing = false);
  /// Abandons the device if it has missed a deadline, and says whether it is lost.
  bool check_lost();
  bool lost() const { return lost_; }
  /// Why it was lost.
  const std::string& reason() const { return reason_; }

  /// Whether its driver keeps a core busy while it waits.
  bool spins() const { return spins_; }
  void set_spins(bool spins) { spins_ = spins; }

  MemoryKind memory_kind() const { return options_.memory; }
  /// For the feeding thread, before data of this size is first needed.
  void prepare_to_upload(Session& session, std::size_t bytes);
  /// The cores that it takes to fill the bus.
  unsigned upload_cores() const { return upload_cores_; }
  /// In bytes a second, with those cores.
  double bus_rate() const { return bus_rate_; }
  void uploaded(std::size_t bytes, double seconds);
  void set_speed(double speed) { speed_ = speed; }
  /// What this run has found.
  DeviceHint measured() const { return {opening_seconds_, measured_bus_rate_, speed_}; }
  /// Whether it is building a program that earlier runs began, and ended without.
  bool building_again();

  /// Releases everything and ends the threads, unless they are stuck in the driver.
  void close();

 private:
  std::shared_ptr<Session> open();
  void guarded(const std::function<void()>& task);

  Found found_;
  Location location_;
  std::shared_ptr<Log> log_;
  Options options_;
  Queue adopted_;
  std::shared_ptr<Session> session_;
  std::mutex session_mutex_;
  std::mutex opening_;
  std::shared_mutex gate_;
  std::atomic<bool> lost_ = false;
  std::atomic<bool> stuck_ = false;
  std::atomic<bool> may_be_building_ = false;
  std::atomic<bool> spins_;  ///< NVIDIA's is known to, and its launches may be too short to tell.
  const unsigned cores_ = usable_cores();
  const double listing_seconds_;
  const double hinted_bus_rate_;
  std::atomic<unsigned> upload_cores_;
  std::atomic<double> bus_rate_;
  std::atomic<double> opening_seconds_ = 0;
  std::atomic<double> measured_bus_rate_ = 0;
  std::atomic<double> speed_ = 0;
  std::string reason_;
  Deadline feeding_;
  Deadline fetching_;
  TaskThread feeder_{TaskThread::Priority::urgent};
  TaskThread fetcher_{TaskThread::Priority::urgent};
};

}  // namespace coexec::detail
