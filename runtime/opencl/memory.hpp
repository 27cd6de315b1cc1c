// How bytes reach a device and come back: shared virtual memory, mapping, or copies.
//
// The caller's memory is never handed to a command that writes, and is read only inside a `Fill`,
// which makes no driver call. So a driver that hangs cannot touch it later.
//
// OpenCL leaves it undefined to write a buffer while one of its sub-buffers is in use, or the
// reverse, or either of two that overlap. So where kernels are given parts of a block, so is
// every command that could run beside one, and only one that shares no unit of alignment with
// others leaves their queue.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "runtime/opencl/api.hpp"

namespace coexec::detail {

/// Device memory that the runtime owns.
struct Block {
  Buffer buffer;
  std::size_t bytes = 0;
  std::byte* shared = nullptr;  ///< Where the host sees it, under SVM.
  std::size_t alignment = 0;    ///< Of its parts, or 0 if it is always taken whole.
};

/// What a command is given for some bytes of a block, and where in it they start.
struct Part {
  Buffer buffer;
  std::size_t offset = 0;
};

Part part_of(const Block& block, Range bytes);
/// The most of these bytes whose part can overlap no part for other bytes.
Range interior(const Block& block, Range bytes);

/// Writes the bytes that belong `done` bytes into a transfer.
using Fill = std::function<void(std::span<std::byte> destination, std::size_t done)>;

/// Bytes on their way to the host. They can be read once `arrived` completes.
struct Reading {
  const std::byte* data = nullptr;
  Event arrived;
  std::function<void()> release;  ///< To be called when they have been.
};

class Memory {
 public:
  virtual ~Memory() = default;

  virtual Block allocate(std::size_t bytes) = 0;
  /// For a new block that will be used in parts.
  virtual void place(const Block& /*block*/) {}
  /// No running command may be using this part of the block.
  virtual void write(const Block& block, std::size_t offset, std::size_t bytes,
                     const Fill& fill) = 0;
  /// Makes later commands on the compute queue wait for the writes so far. Returns the event of
  /// their arrival, if they are still crossing a bus.
  virtual Event publish() { return {}; }
  /// Does now what the first writes would have to.
  virtual void prepare_to_write() {}
  /// The same for a read of this size.
  virtual void prepare_to_read(std::size_t /*bytes*/) {}
  /// Reads after `after`, the last command on the compute queue. `more_to_come` says that another
  /// kernel follows at once, which the transfer should not hold up.
  virtual Reading read(const Block& block, std::size_t offset, std::size_t bytes, cl_event after,
                       bool more_to_come) = 0;
};

/// Throws Error if `kind` is svm and the device has no fine-grained SVM.
MemoryKind resolve(MemoryKind kind, const DeviceInfo& device);
/// Whether a device may read inputs where they lie, under a kind that has been resolved.
inline bool shares_host(MemoryKind kind) { return kind != MemoryKind::copy; }

/// Its writes are added to `commands`.
std::unique_ptr<Memory> make_memory(MemoryKind kind, cl_context context, cl_device_id device,
                                    cl_command_queue compute, Commands& commands);

}  // namespace coexec::detail
