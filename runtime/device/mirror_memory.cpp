#include "runtime/device/mirror_memory.hpp"

#include <utility>

namespace coexec::detail {
namespace {

Buffer retain(const MirrorSpec& spec, const std::shared_ptr<Device>& adopted) {
  if (!adopted) throw Error("a mirror of device memory needs a runtime that has adopted a queue");
  auto* context = query<cl_context>(clGetCommandQueueInfo, adopted->adopted(), CL_QUEUE_CONTEXT);
  // Such a buffer is the allocation itself.
  if (spec.svm != nullptr) {
    return create<Buffer>("wrapping shared virtual memory", clCreateBuffer, context,
                          CL_MEM_USE_HOST_PTR, spec.bytes, spec.svm);
  }
  if (query<cl_mem_object_type>(clGetMemObjectInfo, spec.buffer, CL_MEM_TYPE) !=
      CL_MEM_OBJECT_BUFFER) {
    throw Error("images cannot be shared with the CPU. Copy the image to a buffer.");
  }
  if (query<cl_context>(clGetMemObjectInfo, spec.buffer, CL_MEM_CONTEXT) != context) {
    throw Error("the buffer is not in the context of the adopted queue");
  }
  if ((query<cl_mem_flags>(clGetMemObjectInfo, spec.buffer, CL_MEM_FLAGS) &
       (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY)) != 0) {
    throw Error("the buffer's flags do not let the host read and write it");
  }
  const auto size = query<std::size_t>(clGetMemObjectInfo, spec.buffer, CL_MEM_SIZE);
  if (spec.offset > size || spec.bytes > size - spec.offset) {
    throw Error("a mirror of " + std::to_string(spec.bytes) + " bytes from byte " +
                std::to_string(spec.offset) + " does not fit a buffer of " + std::to_string(size));
  }
  return share(spec.buffer);
}

/// Null where a sub-buffer cannot start. One at the start is a sub-buffer too, if it can be, since
/// a kernel may not be given a buffer beside a part of it.
Buffer window_on(cl_mem buffer, std::size_t offset, std::size_t bytes) {
  const cl_buffer_region region{offset, bytes};
  Buffer window;
  if (bytes < query<std::size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE))
    window.reset(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr));
  return window || offset > 0 ? std::move(window) : share(buffer);
}

[[noreturn]] void refuse_lost(const Device& device) {
  throw Error("part of a mirror was lost: " + device.info().name + " " +
              (in_forked_child() ? "belongs to the parent process" : device.reason()));
}

}  // namespace

MirrorMemory::MirrorMemory(const MirrorSpec& spec, const DeviceSet& devices)
    : devices_(devices.list()), adopted_(devices.adopted()), offset_(spec.offset) {
  if (spec.bytes == 0 || (spec.host == nullptr && spec.buffer == nullptr && spec.svm == nullptr)) {
    throw Error("a mirror cannot be null or empty");
  }
  if (spec.host == nullptr) {
    buffer_ = retain(spec, adopted_);
    if (offset_ % adopted_->info().alignment == 0)
      window_ = window_on(buffer_.get(), offset_, spec.bytes);
    if (window_) {
      buffer_ = share(window_.get());
      offset_ = 0;
    }
    owned_ = allocate_pages(spec.bytes, 1);
  }
  storage_ = make_array({.role = Role::broadcast,
                         .data = owned_ ? owned_.get() : spec.host,
                         .elements = spec.bytes,
                         .element_bytes = 1},
                        0);
  start_from_home();
}

MirrorMemory::~MirrorMemory() {
  if (in_forked_child()) std::ignore = std::pair(buffer_.release(), window_.release());
}

std::shared_ptr<Device> MirrorMemory::device_of(Location location) const {
  return location == in_buffer ? adopted_ : devices_->at(location);
}

void MirrorMemory::start_from_home() {
  directory_.written_at(buffer_ ? in_buffer : host_location, {0, host().size()});
}

void MirrorMemory::complete_home(const GiveUp& give_up) {
  const Range all{0, host().size()};
  if (!buffer_) return bring_to_host(all, give_up);
  const std::vector<Range> stale = directory_.missing_at(in_buffer, all);
  for (const Range bytes : stale) bring_to_host(bytes, give_up);
  const auto write = [self = shared_from_this(), stale](Session& session) {
    Commands writes;
    for (const Range bytes : stale) {
      writes.add(enqueue("writing a buffer", nullptr, clEnqueueWriteBuffer, session.fetch_queue(),
                         self->buffer_.get(), CL_FALSE, self->offset_ + bytes.begin, bytes.size(),
                         &self->host()[bytes.begin]));
    }
    writes.confirm();
  };
  if (in_forked_child() || adopted_->lost() || (!stale.empty() && !adopted_->fetch(write, give_up)))
    refuse_lost(*adopted_);
  directory_.copied_to(in_buffer, all);
}

/// On the device's second thread.
void MirrorMemory::read(Session& session, Location source, Range bytes) {
  const bool callers = source == in_buffer;
  // Another worker may have asked for the same halo.
  for (const Range part : directory_.missing_at(host_location, bytes)) {
    // A driver that hangs must not be left holding the caller's memory.
    std::vector<std::byte> landing(owned_ ? 0 : part.size());
    wait_for(enqueue("reading a buffer", nullptr, clEnqueueReadBuffer, session.fetch_queue(),
                     callers ? buffer_.get() : session.whole_buffer(storage_), CL_TRUE,
                     (callers ? offset_ : 0) + part.begin, part.size(),
                     owned_ ? &host()[part.begin] : landing.data()));
    const auto access = device_of(source)->host_access();
    std::ranges::copy(landing, &host()[part.begin]);
    directory_.copied_to(host_location, part);
  }
}

void MirrorMemory::bring_to_host(Range bytes, const GiveUp& give_up) {
  while (const std::optional<CoherenceDirectory::Gap> gap = directory_.first_gap(bytes)) {
    if (gap->sources.empty()) throw Error("part of a mirror has no current copy");
    auto source = std::ranges::find_if(
        gap->sources, [this](const auto& each) { return !device_of(each.first)->lost(); });
    if (source == gap->sources.end() || in_forked_child())
      refuse_lost(*device_of(gap->sources[0].first));
    const auto fetch = [self = shared_from_this(), from = *source](Session& session) {
      self->read(session, from.first, from.second);
    };
    device_of(source->first)->fetch(fetch, give_up);
  }
}

}  // namespace coexec::detail
