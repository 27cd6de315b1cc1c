// The two sides of a runtime's shared kernels: the caller's device, and a driver for the CPU.
#pragma once

#include "runtime/loop/runtime_state.hpp"
#include "runtime/share/host_copy.hpp"

namespace coexec::detail {

struct Sides {
  /// Chooses the CPU's driver, and opens nothing.
  explicit Sides(RuntimeState& runtime);
  Sides(const Sides&) = delete;
  Sides& operator=(const Sides&) = delete;
  ~Sides();

  /// While none of the caller's kernels is running.
  void open_cpu();
  /// Why no kernel can be split, or nothing.
  std::string why_alone() const;

  RuntimeState& runtime;
  const std::shared_ptr<Device> device;
  cl_command_queue callers_queue;
  const bool in_order;
  cl_device_id device_id;
  cl_context context;
  /// In the caller's context. An enqueued pass holds up the caller's own.
  const Queue queue;
  Handle<cl_device_id, clReleaseDevice> cpu_cores;
  std::shared_ptr<Device> cpu;  ///< Null if there is none.

  std::once_flag opened;

  /// Of split kernels. Their threads may be left behind.
  struct Builds {
    std::atomic<unsigned> under_way = 0;
    EventCount ended;
  };
  const std::shared_ptr<Builds> builds = std::make_shared<Builds>();

  /// The passes that were enqueued and must be decided when their turn comes. With an in-order
  /// queue they all run here, so that their loops need not wait for them.
  TaskThread runner;
  std::atomic<std::size_t> backlog = 0;
  EventCount backlog_fell;

  /// Held through a split pass, for what follows and for the split kernels.
  std::mutex splitting;
  CopyStore store;
  CopyPool copiers;
};

}  // namespace coexec::detail
