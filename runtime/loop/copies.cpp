#include "runtime/loop/copies.hpp"

#include <utility>

#include "runtime/device/session.hpp"
#include "runtime/loop/runtime_state.hpp"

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
  check(clRetainMemObject(spec.buffer), "retaining a buffer");
  return Buffer(spec.buffer);
}

/// Null where a sub-buffer cannot start.
Buffer window_on(cl_mem buffer, std::size_t offset, std::size_t bytes) {
  const cl_buffer_region region{offset, bytes};
  if (offset > 0)
    return Buffer(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr));
  check(clRetainMemObject(buffer), "retaining a buffer");
  return Buffer(buffer);
}

[[noreturn]] void refuse_lost(const Device& device) {
  throw Error("part of a mirror was lost: " + device.info().name + " " +
              (in_forked_child() ? "belongs to the parent process" : device.reason()));
}

}  // namespace

Copies::Copies(const MirrorSpec& spec, const std::shared_ptr<Device>& adopted)
    : offset_(spec.offset) {
  if (spec.bytes == 0 || (spec.host == nullptr && spec.buffer == nullptr && spec.svm == nullptr)) {
    throw Error("a mirror cannot be null or empty");
  }
  if (spec.host == nullptr) {
    buffer_ = retain(spec, adopted);
    if (offset_ % adopted->info().alignment == 0)
      window_ = window_on(buffer_.get(), offset_, spec.bytes);
    owned_ = allocate_pages(spec.bytes, 1);
    home_ = &copies_.emplace_back(Copy{adopted});
  }
  storage_ = make_array({.role = Role::broadcast,
                         .data = owned_ ? owned_.get() : spec.host,
                         .elements = spec.bytes,
                         .element_bytes = 1},
                        0);
  start_from_home();
}

Copies::~Copies() {
  if (in_forked_child()) std::ignore = std::pair(buffer_.release(), window_.release());
}

void Copies::start_from_home() {
  const std::lock_guard lock(mutex_);
  on_host_.clear();
  for (Copy& copy : copies_) copy.current.clear();
  (home_ != nullptr ? home_->current : on_host_).add({0, host().size()});
}

void Copies::complete_home(const GiveUp& give_up) {
  if (home_ == nullptr) return bring_to_host({0, host().size()}, give_up);
  std::unique_lock lock(mutex_);
  const std::vector<Range> stale = home_->current.missing({0, host().size()});
  lock.unlock();
  for (const Range bytes : stale) bring_to_host(bytes, give_up);
  const auto write = [self = shared_from_this(), stale](Session& session) {
    for (const Range bytes : stale) {
      enqueue("writing a buffer", nullptr, clEnqueueWriteBuffer, session.fetch_queue(),
              self->buffer_.get(), CL_FALSE, self->offset_ + bytes.begin, bytes.size(),
              &self->host()[bytes.begin]);
    }
    check(clFinish(session.fetch_queue()), "writing a buffer");
  };
  if (in_forked_child() || home_->device->lost() ||
      (!stale.empty() && !home_->device->fetch(write, give_up)))
    refuse_lost(*home_->device);
  lock.lock();
  home_->current.add({0, host().size()});
}

/// On the device's second thread.
void Copies::read(Session& session, Copy& copy, Range bytes) {
  std::unique_lock lock(mutex_);
  // Another worker may have asked for the same halo.
  const std::vector<Range> wanted = on_host_.missing(bytes);
  lock.unlock();
  const bool callers = &copy == home_;
  for (const Range part : wanted) {
    // A driver that hangs must not be left holding the caller's memory.
    std::vector<std::byte> landing(owned_ ? 0 : part.size());
    enqueue("reading a buffer", nullptr, clEnqueueReadBuffer, session.fetch_queue(),
            callers ? buffer_.get() : session.whole_buffer(storage_), CL_TRUE,
            (callers ? offset_ : 0) + part.begin, part.size(),
            owned_ ? &host()[part.begin] : landing.data());
    const auto access = copy.device->host_access();
    std::ranges::copy(landing, &host()[part.begin]);
    const std::lock_guard marking(mutex_);
    on_host_.add(part);
  }
}

void Copies::bring_to_host(Range bytes, const GiveUp& give_up) {
  for (;;) {
    std::unique_lock lock(mutex_);
    const std::vector<Range> gaps = on_host_.missing(bytes);
    if (gaps.empty()) return;
    Copy* source = nullptr;
    for (Copy& copy : copies_) {
      if (copy.current.count(gaps[0]) > 0 && (source == nullptr || source->device->lost()))
        source = &copy;
    }
    if (source == nullptr) throw Error("part of a mirror has no current copy");
    if (source->device->lost() || in_forked_child()) refuse_lost(*source->device);
    const Range part = source->current.within(gaps[0])[0];
    lock.unlock();
    source->device->fetch([self = shared_from_this(), source,
                           part](Session& session) { self->read(session, *source, part); },
                          give_up);
  }
}

Copies::Copy& Copies::used_by(const std::shared_ptr<Device>& device) {
  if (window_) return *home_;
  const auto found = std::ranges::find_if(
      copies_, [&](const Copy& copy) { return copy.device == device && &copy != home_; });
  return found != copies_.end() ? *found : copies_.emplace_back(Copy{device});
}

std::vector<Range> Copies::missing_on(const std::shared_ptr<Device>& device, Range bytes) {
  const std::lock_guard lock(mutex_);
  return used_by(device).current.missing(bytes);
}

void Copies::sent_to(const std::shared_ptr<Device>& device, Range bytes) {
  const std::lock_guard lock(mutex_);
  used_by(device).current.add(bytes);
}

void Copies::written_by(const std::shared_ptr<Device>& device, Range bytes) {
  const std::lock_guard lock(mutex_);
  on_host_.remove(bytes);
  for (Copy& copy : copies_) copy.current.remove(bytes);
  (device ? used_by(device).current : on_host_).add(bytes);
}

void MirrorState::require_idle(const char* action) const {
  if (passes > 0)
    throw Error(std::string("a mirror cannot be ") + action +
                " while a pass is using it. Call Loop::wait() first.");
}

std::shared_ptr<MirrorState> make_mirror(const std::shared_ptr<RuntimeState>& runtime,
                                         const MirrorSpec& spec) {
  auto state = std::make_shared<MirrorState>();
  state->runtime = runtime;
  state->copies = std::make_shared<Copies>(spec, runtime->fleet->adopted());
  return state;
}

void MirrorBase::hold() const {
  state_->require_idle("held");
  if (!std::exchange(state_->copies->held, true)) state_->copies->start_from_home();
}

void MirrorBase::release() const {
  state_->require_idle("released");
  if (std::exchange(state_->copies->held, false))
    state_->copies->complete_home([] { return false; });
}

std::span<std::byte> MirrorBase::bytes() const { return state_->copies->host(); }

Array MirrorBase::as(ArraySpec spec) const {
  spec.elements = bytes().size() / spec.element_bytes;
  spec.mirror = state_;
  return Array(make_array(std::move(spec), 0));
}

void MirrorBase::exchange(const MirrorBase& other) const {
  for (const MirrorBase* mirror : {this, &other}) mirror->state_->require_idle("swapped");
  if (bytes().size() != other.bytes().size() || state_->runtime != other.state_->runtime) {
    throw Error("mirrors to be swapped must have one size and one runtime");
  }
  std::swap(state_->copies, other.state_->copies);
}

}  // namespace coexec::detail
