#include "runtime/device/session.hpp"

#include <bit>
#include <utility>

#include "runtime/cpu/budget.hpp"
#include "runtime/opencl/quirks.hpp"

namespace coexec::detail {
namespace {

/// A launch stays within a segment, so they are long; but a driver may pin all of a shared one.
constexpr std::size_t largest_segment = std::size_t{2} << 30;
constexpr std::size_t largest_shared_segment = std::size_t{256} << 20;
constexpr std::size_t usual_slot = std::size_t{16} << 20;
/// A slot, a segment, and the room kept for the broadcasts and partials of later loops, are each
/// at most this part of the budget.
constexpr std::size_t budget_parts = 8;

Context open_context(const Found& device, cl_command_queue adopted) {
  if (adopted == nullptr) {
    return create<Context>("opening", clCreateContext, nullptr, 1, &device.id, nullptr, nullptr);
  }
  auto* context = query<cl_context>(clGetCommandQueueInfo, adopted, CL_QUEUE_CONTEXT);
  check(clRetainContext(context), "opening");
  return Context(context);
}

// Never the caller's own: a command of theirs that waits for a pass would hold up its kernels.
Queue open_queue(cl_context context, const Found& device) {
  return create<Queue>("making a queue", clCreateCommandQueue, context, device.id, 0);
}

/// What a device may take of the host's memory, beside the runtime's own Budget.
std::size_t host_allowance(const DeviceInfo& device, const Options& options) {
  if (!device.unified_memory) return device.global_memory;
  return options.host_memory > 0 ? device_share_of(options.host_memory)
                                 : usable_memory() / options.processes / 4;
}

std::size_t budget_for(const DeviceInfo& device, const Options& options) {
  std::size_t most = device.global_memory / 5 * 4;
  // Under a limit, inputs that are read in place count too: a driver pins their pages.
  if (options.host_memory > 0) most = std::min(most, host_allowance(device, options));
  return options.device_memory > 0 ? std::min(options.device_memory, most) : most;
}

[[noreturn]] void does_not_fit(std::size_t bytes) {
  throw Unfit("it has no room for " + std::to_string(bytes) + " bytes that cannot be split");
}

}  // namespace

Session::Session(const Found& device, const Options& options, cl_command_queue adopted, Log& log)
    : device_(device),
      context_(open_context(device, adopted)),
      queue_(open_queue(context(), device)),
      fetch_queue_(open_queue(context(), device)),
      shares_host_(shares_host(options.memory)),
      memory_(make_memory(options.memory, context(), device.id, queue(), commands_)),
      programs_(context(), device, ProgramCache(CacheFolder(options.program_cache)), log),
      budget_(budget_for(device.info, options)),
      room_to_copy_(host_allowance(device.info, options)),
      slot_bytes_(std::min({usual_slot, budget_ / budget_parts, device.info.largest_buffer})) {}

void Session::wait() {
  commands_.add(enqueue("launching", nullptr, clEnqueueBarrierWithWaitList, queue()));
  commands_.confirm();
}

void Session::settle() const { clFinish(queue()); }

double Session::time_bus(std::size_t bytes) {
  constexpr std::size_t fewest_bytes = std::size_t{1} << 20;
  constexpr std::size_t enough_bytes = std::size_t{8} << 20;
  const std::size_t timed = std::min({bytes, enough_bytes, slot_bytes_});
  if (shares_host_ || timed < fewest_bytes || std::exchange(bus_timed_, true)) return 0;
  memory_->prepare_to_write();
  const auto seconds_for = [&](std::size_t size) {
    const Clock::time_point began = Clock::now();
    memory_->write(slot(1), 0, size, [](std::span<std::byte> /*stage*/, std::size_t /*done*/) {});
    wait_for(memory_->publish());
    return seconds_since(began);
  };
  // A driver allocates a buffer when it is first used.
  seconds_for(fewest_bytes / 4);
  return static_cast<double>(timed) / seconds_for(timed);
}

bool Session::spare(std::size_t bytes) const { return bytes + budget_ / budget_parts <= room(); }

Replica& Session::replica(const std::shared_ptr<ArrayState>& array) {
  if (const auto found = replicas_.find(array); found != replicas_.end()) return found->second;

  Replica replica;
  if (array->per_item()) {
    const std::size_t segment = std::min({shares_host_ ? largest_shared_segment : largest_segment,
                                          budget_ / budget_parts, device_.info.largest_buffer});
    replica.segment_items = std::bit_floor(std::max<std::size_t>(1, segment / array->item_bytes()));
    replica.segments.resize(divide_up(array->items(), replica.segment_items));
    if (array->role() == Role::cache) {
      // All or nothing, so that no launch straddles the two kinds.
      replica.streamed = !spare(array->bytes());
      replica.charged = replica.streamed ? 0 : array->bytes();
    }
  } else {
    replica.charged = std::max<std::size_t>(1, array->bytes());
    if (replica.charged > std::min(room(), device_.info.largest_buffer)) {
      does_not_fit(replica.charged);
    }
    replica.segments.push_back(memory_->allocate(replica.charged));
  }
  used_ += replica.charged;
  const std::lock_guard lock(mutex_);
  return replicas_.emplace(array, std::move(replica)).first->second;
}

bool Session::make_resident(const ArrayState& array, Replica& replica, Range items) {
  if (replica.streamed) return false;
  const std::size_t step = replica.segment_items;
  for (std::size_t index = items.begin / step; index * step < items.end; ++index) {
    Block& segment = replica.segments[index];
    if (segment.buffer) continue;
    const Range held{index * step, std::min(array.items(), (index + 1) * step)};
    const std::size_t bytes = held.size() * array.item_bytes();
    if (array.role() != Role::input) {
      segment = allocate_in_parts(bytes);
      continue;
    }
    if (!spare(bytes)) return false;
    if (shares_host_ && !array.produced()) segment = share_input(array.item(held.begin), bytes);
    if (segment.buffer) {
      replica.valid.add(held);
    } else {
      if (bytes > room_to_copy_) return false;
      segment = allocate_in_parts(bytes);
      room_to_copy_ -= bytes;
      replica.copied += bytes;
    }
    used_ += bytes;
    replica.charged += bytes;
  }
  return true;
}

Block Session::allocate_in_parts(std::size_t bytes) const {
  Block block = memory_->allocate(bytes);
  block.alignment = device_.info.alignment;
  memory_->place(block);
  return block;
}

Block Session::share_input(std::byte* data, std::size_t bytes) const {
  if (!can_share(device_.info, data)) return {};
  // The bytes that this adds are in the same page, and no kernel reads them.
  bytes = round_up(bytes, sharing_unit(device_.info));
  // Without the last flag, Intel's driver refuses a file that is mapped read-only. ROCm refuses any
  // pages that it cannot lock.
  constexpr cl_mem_flags flags = CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR | CL_MEM_HOST_NO_ACCESS;
  return {.buffer = Buffer(clCreateBuffer(context(), flags, bytes, data, nullptr)),
          .bytes = bytes,
          .alignment = device_.info.alignment};
}

cl_mem Session::scratch(KernelCache& kernel_cache, std::size_t index, std::size_t bytes) {
  kernel_cache.scratch.resize(std::max(kernel_cache.scratch.size(), index + 1));
  Block& block = kernel_cache.scratch[index];
  if (bytes > 0 && bytes <= block.bytes) return block.buffer.get();
  if (bytes > std::min(room() + block.bytes, device_.info.largest_buffer)) does_not_fit(bytes);
  used_ -= block.bytes;
  block = {};
  if (bytes > 0) block = memory_->allocate(bytes);
  used_ += bytes;
  return block.buffer.get();
}

std::size_t Session::room_beside(std::span<const Array> arrays) {
  std::size_t wanted = budget_ / budget_parts;
  for (const Array& argument : arrays) {
    const auto& array = argument.state();
    if (array->role() != Role::input && array->role() != Role::cache) continue;
    const auto found = replicas_.find(array);
    wanted += array->bytes() - (found != replicas_.end() ? found->second.charged : 0);
  }
  return std::min(room() - std::min(room(), wanted), room_to_copy_);
}

void Session::sweep() {
  std::erase_if(kernel_caches_, [&](const auto& entry) {
    if (!entry.first.expired()) return false;
    for (const Block& block : entry.second.scratch) used_ -= block.bytes;
    return true;
  });
  const std::lock_guard lock(mutex_);
  for (auto entry = replicas_.begin(); entry != replicas_.end();) {
    Replica& replica = entry->second;
    const std::shared_ptr<ArrayState> array = entry->first.lock();
    const bool stale = array && array->role() == Role::input && replica.version != array->version();
    if (stale) replica.valid.clear();
    // A driver may keep a copy of shared memory, which only a new buffer is sure to refresh.
    const bool discard = !array || (stale && shares_host_);
    if (discard) {
      used_ -= replica.charged;
      room_to_copy_ += replica.copied;
    }
    entry = discard ? replicas_.erase(entry) : std::next(entry);
  }
}

const Block& Session::slot(std::size_t turn) {
  Block& slot = slots_[turn % slots_.size()];
  if (slot.bytes < slot_bytes_) {
    slot = {};
    slot = allocate_in_parts(slot_bytes_);
  }
  return slot;
}

void Session::widen_slots(std::size_t bytes) {
  if (bytes <= slot_bytes_) return;
  if (2 * (bytes - slot_bytes_) > room() || bytes > device_.info.largest_buffer) {
    does_not_fit(bytes);
  }
  slot_bytes_ = bytes;
}

cl_mem Session::whole_buffer(const std::shared_ptr<ArrayState>& array) {
  const std::lock_guard lock(mutex_);
  return replicas_.at(array).segments[0].buffer.get();
}

void Session::set_busy(std::span<const std::shared_ptr<ArrayState>> caches, Range items) {
  const std::lock_guard lock(mutex_);
  busy_.clear();
  for (const auto& cache : caches) busy_[cache.get()] = items;
}

void Session::send_home(const std::shared_ptr<ArrayState>& cache, Range items, Location here,
                        const std::function<HostAccess()>& host_access) {
  const std::lock_guard lock(mutex_);
  Intervals wanted = cache->directory().valid_at(here);
  if (const auto busy = busy_.find(cache.get()); busy != busy_.end()) wanted.remove(busy->second);
  std::vector<std::byte> landing;
  const std::size_t item_bytes = cache->item_bytes();
  for (Range range : wanted.within(items)) {
    replicas_.at(cache).for_parts(range, [&](const Block& block, std::size_t offset, Range part) {
      landing.resize(part.size() * item_bytes);
      const Range bytes{offset * item_bytes, offset * item_bytes + landing.size()};
      const Part source = part_of(block, bytes);
      const bool apart = !busy_.contains(cache.get()) || interior(block, bytes) == bytes;
      wait_for(enqueue("reading a cache", nullptr, clEnqueueReadBuffer,
                       apart ? fetch_queue() : queue(), source.buffer.get(), CL_TRUE, source.offset,
                       landing.size(), landing.data()));
      const auto access = host_access();
      std::ranges::copy(landing, cache->item(part.begin));
      cache->directory().written_at(host_location, part);
    });
  }
}

}  // namespace coexec::detail
