#include "runtime/opencl/memory.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <list>
#include <utility>

#include "runtime/base/intervals.hpp"

namespace coexec::detail {
namespace {

Buffer new_buffer(cl_context context, cl_mem_flags flags, std::size_t bytes, void* host = nullptr) {
  return create<Buffer>("allocating memory", clCreateBuffer, context, flags, bytes, host);
}

/// Waits for it, unless there is an `arrived` to take the event.
std::byte* map(cl_command_queue queue, cl_mem buffer, cl_map_flags flags, std::size_t offset,
               std::size_t bytes, Event* arrived = nullptr) {
  cl_int status = CL_SUCCESS;
  cl_event event = nullptr;
  void* pointer = clEnqueueMapBuffer(queue, buffer, arrived == nullptr ? CL_TRUE : CL_FALSE, flags,
                                     offset, bytes, 0, nullptr, &event, &status);
  check(status, "mapping memory");
  try {
    arrived != nullptr ? arrived->reset(event) : wait_for(Event(event));
  } catch (...) {
    // A buffer that stays mapped is never freed.
    clEnqueueUnmapMemObject(queue, buffer, pointer, 0, nullptr, nullptr);
    throw;
  }
  return static_cast<std::byte*>(pointer);
}

/// Fine-grained SVM: one pointer for both sides.
class SharedMemory final : public Memory {
 public:
  explicit SharedMemory(cl_context context) : context_(context) {}

  Block allocate(std::size_t bytes) override {
    auto owner = std::make_unique<Allocation>(context_, bytes);
    Block block{
        new_buffer(context_, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes, owner->pointer), bytes,
        static_cast<std::byte*>(owner->pointer)};
    // Unlike a buffer, SVM is freed at once even under a running kernel. The buffer's end is safe.
    const auto free = [](cl_mem /*buffer*/, void* held) { delete static_cast<Allocation*>(held); };
    check(clSetMemObjectDestructorCallback(block.buffer.get(), free, owner.get()),
          "allocating memory");
    std::ignore = owner.release();
    return block;
  }

  void write(const Block& block, std::size_t offset, std::size_t bytes, const Fill& fill) override {
    fill({block.shared + offset, bytes}, 0);
  }

  Reading read(const Block& block, std::size_t offset, std::size_t /*bytes*/, cl_event /*after*/,
               bool /*more_to_come*/) override {
    return {block.shared + offset, {}, [] {}};
  }

 private:
  struct Allocation {
    Allocation(cl_context context, std::size_t bytes)
        : context(context),
          pointer(clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, bytes, 0)) {
      check(pointer == nullptr ? CL_MEM_OBJECT_ALLOCATION_FAILURE : CL_SUCCESS,
            "allocating memory");
    }
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;
    ~Allocation() { clSVMFree(context, pointer); }

    cl_context context;
    void* pointer;
  };

  cl_context context_;
};

/// Host memory that the sides take turns to own. There is no bus to overlap, so one queue serves.
class MappedMemory final : public Memory {
 public:
  MappedMemory(cl_context context, cl_command_queue queue, Commands& commands)
      : context_(context), queue_(queue), commands_(commands) {}

  Block allocate(std::size_t bytes) override {
    return {new_buffer(context_, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes), bytes};
  }

  void write(const Block& block, std::size_t offset, std::size_t bytes, const Fill& fill) override {
    const Part part = part_of(block, {offset, offset + bytes});
    cl_mem buffer = part.buffer.get();
    std::byte* pointer = map(queue_, buffer, CL_MAP_WRITE_INVALIDATE_REGION, part.offset, bytes);
    try {
      fill({pointer, bytes}, 0);
    } catch (const Cancelled&) {
      unmap(buffer, pointer);
      throw;
    }
    unmap(buffer, pointer);
  }

  Reading read(const Block& block, std::size_t offset, std::size_t bytes, cl_event /*after*/,
               bool /*more_to_come*/) override {
    Reading reading;
    cl_mem buffer = block.buffer.get();
    std::byte* pointer = map(queue_, buffer, CL_MAP_READ, offset, bytes, &reading.arrived);
    reading.data = pointer;
    reading.release = [this, buffer, pointer] { unmap(buffer, pointer); };
    return reading;
  }

 private:
  void unmap(cl_mem buffer, void* pointer) const {
    Event done =
        enqueue("unmapping memory", nullptr, clEnqueueUnmapMemObject, queue_, buffer, pointer);
    commands_.add(std::move(done), share(buffer));
  }

  cl_context context_;
  cl_command_queue queue_;
  Commands& commands_;
};

/// Copies through pinned buffers, which a bus moves about ten times as fast as pageable memory.
/// Pinning is slower still, so they are small and reused.
class CopiedMemory final : public Memory {
 public:
  CopiedMemory(cl_context context, cl_device_id device, cl_command_queue compute,
               Commands& commands)
      : context_(context),
        compute_(compute),
        commands_(commands),
        up_(create<Queue>("making a queue", clCreateCommandQueue, context, device, 0)),
        down_(create<Queue>("making a queue", clCreateCommandQueue, context, device, 0)) {}

  CopiedMemory(const CopiedMemory&) = delete;
  CopiedMemory& operator=(const CopiedMemory&) = delete;
  ~CopiedMemory() override {
    clFinish(down_.get());
    for (Pinned& pinned : ring_) unpin(pinned);
    for (Pinned& pinned : landings_) unpin(pinned);
    clFinish(up_.get());
  }

  Block allocate(std::size_t bytes) override {
    return {new_buffer(context_, CL_MEM_READ_WRITE, bytes), bytes};
  }

  // NVIDIA's driver gives a buffer its memory when a command first names it. Until then each
  // sub-buffer gets memory of its own, and is copied to the host when it is released.
  void place(const Block& block) override {
    const cl_uchar zero = 0;
    wait_for(enqueue("allocating memory", nullptr, clEnqueueFillBuffer, up_.get(),
                     block.buffer.get(), &zero, sizeof zero, 0, sizeof zero));
  }

  void write(const Block& block, std::size_t offset, std::size_t bytes, const Fill& fill) override {
    const Range all{offset, offset + bytes};
    const Range inner = interior(block, all);
    // A small write has nothing to gain by overlapping, and a wait between queues to lose.
    if (inner.size() <= small_write) return send(compute_, block, all, offset, fill);
    send(up_.get(), block, inner, offset, fill);
    send(compute_, block, {all.begin, inner.begin}, offset, fill);
    send(compute_, block, {inner.end, all.end}, offset, fill);
  }

  Event publish() override {
    if (unpublished_) {
      commands_.add(
          enqueue("uploading", unpublished_.get(), clEnqueueBarrierWithWaitList, compute_));
    }
    return std::move(unpublished_);
  }

  void prepare_to_write() override {
    for (Pinned& stage : ring_) {
      if (stage.buffer) continue;
      pin(stage, stage_bytes);
      std::fill_n(stage.data, stage_bytes, std::byte{0});
    }
  }

  void prepare_to_read(std::size_t bytes) override { landing_for(bytes); }

  Reading read(const Block& block, std::size_t offset, std::size_t bytes, cl_event after,
               bool more_to_come) override {
    Pinned* landing = &landing_for(bytes);
    landing->lent = true;
    cl_command_queue queue = more_to_come ? down_.get() : compute_;
    Event arrived = enqueue("reading results", more_to_come ? after : nullptr, clEnqueueReadBuffer,
                            queue, block.buffer.get(), CL_FALSE, offset, bytes, landing->data);
    check(clFlush(queue), "reading results");
    return {landing->data, std::move(arrived), [landing] { landing->lent = false; }};
  }

 private:
  static constexpr std::size_t stage_bytes = std::size_t{4} << 20;
  static constexpr std::size_t small_write = std::size_t{128} << 10;
  static constexpr std::size_t smallest_landing = std::size_t{64} << 10;

  struct Pinned {
    Buffer buffer;
    std::byte* data = nullptr;
    std::size_t bytes = 0;
    Event sent;
    bool lent = false;
  };

  void pin(Pinned& pinned, std::size_t bytes) const {
    pinned.buffer = new_buffer(context_, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes);
    pinned.data = map(up_.get(), pinned.buffer.get(), CL_MAP_READ | CL_MAP_WRITE, 0, bytes);
    pinned.bytes = bytes;
  }

  /// Of a transfer that starts at byte `first` of the block.
  void send(cl_command_queue queue, const Block& block, Range bytes, std::size_t first,
            const Fill& fill) {
    if (bytes.empty()) return;
    const Part part = part_of(block, bytes);
    for (std::size_t done = 0; done < bytes.size(); done += stage_bytes) {
      Pinned& stage = ring_[turn_++ % ring_.size()];
      if (!stage.buffer) pin(stage, stage_bytes);
      wait_for(stage.sent);
      const std::size_t size = std::min(stage_bytes, bytes.size() - done);
      fill({stage.data, size}, bytes.begin - first + done);
      stage.sent = enqueue("uploading", nullptr, clEnqueueWriteBuffer, queue, part.buffer.get(),
                           CL_FALSE, part.offset + done, size, stage.data);
      commands_.add(share(stage.sent), share(part.buffer.get()));
      check(clFlush(queue), "uploading");
      if (queue != compute_) unpublished_ = share(stage.sent);
    }
  }

  Pinned& landing_for(std::size_t bytes) {
    for (Pinned& pinned : landings_) {
      if (!pinned.lent && pinned.bytes >= bytes) return pinned;
    }
    pin(landings_.emplace_back(), std::bit_ceil(std::max(bytes, smallest_landing)));
    return landings_.back();
  }

  void unpin(const Pinned& pinned) const {
    if (pinned.data == nullptr) return;
    clEnqueueUnmapMemObject(up_.get(), pinned.buffer.get(), pinned.data, 0, nullptr, nullptr);
  }

  cl_context context_;
  cl_command_queue compute_;
  Commands& commands_;
  Queue up_;
  Queue down_;
  std::array<Pinned, 4> ring_;
  std::list<Pinned> landings_;
  std::size_t turn_ = 0;
  Event unpublished_;
};

}  // namespace

Part part_of(const Block& block, Range bytes) {
  const std::size_t start = block.alignment > 0 ? bytes.begin - bytes.begin % block.alignment : 0;
  const cl_buffer_region region{start, bytes.end - start};
  if (block.alignment == 0 || region.size == block.bytes)
    return {share(block.buffer.get()), bytes.begin};
  return {create<Buffer>("making a sub-buffer", clCreateSubBuffer, block.buffer.get(), 0,
                         CL_BUFFER_CREATE_TYPE_REGION, &region),
          bytes.begin - start};
}

Range interior(const Block& block, Range bytes) {
  if (block.alignment == 0) return bytes;
  const std::size_t spare = bytes.end == block.bytes ? 0 : bytes.end % block.alignment;
  return overlap(bytes, {round_up(bytes.begin, block.alignment), bytes.end - spare});
}

MemoryKind resolve(MemoryKind kind, const DeviceInfo& device) {
  if (kind == MemoryKind::svm && !device.fine_grained_svm) {
    throw Error(device.name +
                " has no fine-grained shared virtual memory. Choose auto, mapped or "
                "copy memory.");
  }
  if (kind != MemoryKind::automatic) return kind;
  // Discrete GPUs that offer fine-grained SVM reach it across the bus on every access.
  if (!device.unified_memory) return MemoryKind::copy;
  return device.fine_grained_svm ? MemoryKind::svm : MemoryKind::mapped;
}

std::unique_ptr<Memory> make_memory(MemoryKind kind, cl_context context, cl_device_id device,
                                    cl_command_queue compute, Commands& commands) {
  if (kind == MemoryKind::svm) return std::make_unique<SharedMemory>(context);
  if (kind == MemoryKind::mapped) return std::make_unique<MappedMemory>(context, compute, commands);
  return std::make_unique<CopiedMemory>(context, device, compute, commands);
}

}  // namespace coexec::detail
