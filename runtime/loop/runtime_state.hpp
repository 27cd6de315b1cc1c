#pragma once

#include <coexec/runtime.hpp>

#include "runtime/cpu/budget.hpp"
#include "runtime/cpu/executor.hpp"
#include "runtime/device/device_set.hpp"

namespace coexec::detail {

class SharedKernels;

/// What a Runtime and its loops share.
struct RuntimeState {
  RuntimeState(Options given, cl_command_queue adopted);
  RuntimeState(const RuntimeState&) = delete;
  RuntimeState& operator=(const RuntimeState&) = delete;
  ~RuntimeState();

  static const std::shared_ptr<RuntimeState>& of(const Runtime& runtime) { return runtime.state_; }

  double now() const { return seconds_since(born); }
  /// Throws Cancelled, once for each request.
  void throw_if_cancelled();
  void deliver_log() const { log->deliver(options); }
  /// At a verbosity of 1 it tells only of a split that differs plainly from `logged_share`, and
  /// then returns true.
  bool log_pass(const PassStats& stats, std::optional<double>& logged_share) const;
  /// Runs `work` on so many workers, which share so many chunks.
  void execute(unsigned count, std::size_t chunks, const std::function<void(unsigned)>& work);
  /// Runs `body` on the CPU over each of `ranges`, in chunks.
  void run_on_cpu(std::span<const Range> ranges, std::size_t chunk, bool cold, const CpuBody& body);

  const Options options;
  const Clock::time_point born = Clock::now();
  const unsigned cores;
  const unsigned workers;
  const Budget budget;
  std::atomic<bool> cancelled = false;
  std::atomic<double> seconds_in_passes = 0;
  // As in WorkerTime. Of loops that overlap, only the first counts.
  std::atomic_flag timing;
  std::atomic<double> elapsed_on_cpu = 0;
  std::atomic<double> serial_on_cpu = 0;
  const std::shared_ptr<Log> log;
  std::unique_ptr<DeviceSet> devices;
  std::mutex sharing;  ///< For the next, which the first Runtime::share makes.
  std::shared_ptr<SharedKernels> shared_kernels;
};

}  // namespace coexec::detail
