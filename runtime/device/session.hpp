// The OpenCL objects of an open device, and its memory budget.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "runtime/base/copy_pool.hpp"
#include "runtime/device/replica.hpp"
#include "runtime/opencl/memory.hpp"
#include "runtime/opencl/programs.hpp"

namespace coexec::detail {

/// Held to touch the caller's memory.
using HostAccess = std::shared_lock<std::shared_mutex>;

struct BuiltKernel {
  Kernel kernel;
  std::size_t group_size = 0;
};

/// What one loop keeps on a device.
struct KernelCache {
  /// By Tuning::source, and by name and build options.
  std::map<std::pair<const void*, std::string>, BuiltKernel> kernels;
  std::vector<Block> scratch;
};

/// Used by the feeding thread alone, except where it says otherwise.
class Session {
 public:
  Session(const Found& device, const Options& options, cl_command_queue adopted, Log& log);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { settle(); }

  const Found& device() const { return device_; }
  cl_context context() const { return context_.get(); }
  cl_command_queue queue() const { return queue_.get(); }
  Memory& memory() const { return *memory_; }
  CopyPool& copy_pool() { return copy_pool_; }
  Programs& programs() { return programs_; }
  /// Every command that nobody waits for at once is added here.
  Commands& commands() { return commands_; }

  /// Waits for whatever is running, and throws DriverError if any of it has failed.
  void wait();
  /// The same, but ignores how it ends.
  void settle() const;

  /// Gets ready to upload this much, and returns the bytes that the bus moves in a second. That is
  /// 0 if there is no bus, or too little to tell, or it has been timed before.
  double time_bus(std::size_t bytes);

  /// Of the loop that `owner` stands for.
  KernelCache& kernel_cache(const std::shared_ptr<const void>& owner) {
    return kernel_caches_[owner];
  }
  /// As Launch::scratch.
  cl_mem scratch(KernelCache& kernel_cache, std::size_t index, std::size_t bytes);
  /// As Launch::room, for a loop with these arrays.
  std::size_t room_beside(std::span<const Array> arrays);
  /// The device's copy of an array. Throws Unfit if one that cannot be streamed does not fit.
  Replica& replica(const std::shared_ptr<ArrayState>& array);
  /// Makes room for items of an input or a cache, or says that they must be streamed.
  bool make_resident(const ArrayState& array, Replica& replica, Range items);
  /// Frees what belonged to arrays and loops that are gone, and to inputs that have changed.
  void sweep();

  /// Streamed arrays pass through two slots in turn, so that one fills while the other runs.
  const Block& slot(std::size_t turn);
  std::size_t slot_bytes() const { return slot_bytes_; }
  /// Throws Unfit if they cannot be made this large.
  void widen_slots(std::size_t bytes);

  /// For the fetching thread: copies a cache's items to the host, if they are `here` and idle.
  void send_home(const std::shared_ptr<ArrayState>& cache, Range items, Location here,
                 const std::function<HostAccess()>& host_access);
  /// For the fetching thread too.
  cl_command_queue fetch_queue() const { return fetch_queue_.get(); }
  cl_mem whole_buffer(const std::shared_ptr<ArrayState>& array);
  /// Keeps send_home() away from the items of these caches that are about to run.
  void set_busy(std::span<const std::shared_ptr<ArrayState>> caches, Range items);

 private:
  template <class Key, class Value>
  using ByOwner = std::map<std::weak_ptr<Key>, Value, std::owner_less<>>;

  std::size_t room() const { return budget_ - used_ - 2 * slot_bytes_; }
  bool spare(std::size_t bytes) const;
  /// For a segment or a slot.
  Block allocate_in_parts(std::size_t bytes) const;
  /// A buffer over the host's own memory, if the driver will make one without a copy.
  Block share_input(std::byte* data, std::size_t bytes) const;

  Found device_;
  Context context_;
  Queue queue_;
  Queue fetch_queue_;
  bool shares_host_;
  Commands commands_;
  std::unique_ptr<Memory> memory_;
  Programs programs_;
  std::size_t budget_;
  std::size_t used_ = 0;
  std::size_t room_to_copy_;  ///< For inputs. On unified memory, each copy is the host's loss.
  std::size_t slot_bytes_;
  std::array<Block, 2> slots_;
  ByOwner<const void, KernelCache> kernel_caches_;
  CopyPool copy_pool_;
  bool bus_timed_ = false;

  std::mutex mutex_;  ///< For what follows, between the two threads.
  ByOwner<ArrayState, Replica> replicas_;
  std::map<const ArrayState*, Range> busy_;
};

}  // namespace coexec::detail
