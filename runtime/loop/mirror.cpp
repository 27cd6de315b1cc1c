// What a Mirror handle does.
#include <utility>

#include "runtime/loop/mirrors.hpp"

namespace coexec::detail {
namespace {

MirrorMemory& idle(const std::shared_ptr<MirrorState>& state, const char* action) {
  if (BoundMirror::of(state).passes > 0) {
    throw Error(std::string("a mirror cannot be ") + action +
                " while a pass is using it. Call Loop::wait() first.");
  }
  return *BoundMirror::of(state).memory;
}

}  // namespace

MirrorBase::MirrorBase(std::shared_ptr<RuntimeState> runtime, const MirrorSpec& spec)
    : runtime_(std::move(runtime)), state_(std::make_shared<BoundMirror>()) {
  BoundMirror& bound = BoundMirror::of(state_);
  bound.runtime = runtime_;
  bound.memory = std::make_shared<MirrorMemory>(spec, *runtime_->devices);
  bound.storage = bound.memory->storage();
}

void BoundMirror::release_when_idle() noexcept {
  ++passes;
  to_be_released = true;
  end_use();
}

void BoundMirror::end_use() noexcept {
  if (--passes > 0 || !to_be_released.exchange(false)) return;
  try {
    if (std::exchange(memory->held, false)) memory->complete_home([] { return false; });
  } catch (const std::exception& error) {
    const std::shared_ptr<RuntimeState> owner = runtime.lock();
    owner->log->warn("{}", error.what());
    owner->deliver_log();
  }
}

void MirrorBase::hold() const {
  MirrorMemory& memory = idle(state_, "held");
  if (!std::exchange(memory.held, true)) memory.start_from_home();
}

void MirrorBase::release() const {
  MirrorMemory& memory = idle(state_, "released");
  if (std::exchange(memory.held, false)) memory.complete_home([] { return false; });
}

std::span<std::byte> MirrorBase::bytes() const { return BoundMirror::of(state_).memory->host(); }

Array MirrorBase::as(ArraySpec spec) const {
  spec.elements = bytes().size() / spec.element_bytes;
  spec.mirror = state_;
  return Array(make_array(std::move(spec), 0));
}

void MirrorBase::exchange(const MirrorBase& other) const {
  BoundMirror& ours = BoundMirror::of(state_);
  BoundMirror& theirs = BoundMirror::of(other.state_);
  if (idle(state_, "swapped").host().size() != idle(other.state_, "swapped").host().size() ||
      runtime_ != other.runtime_) {
    throw Error("mirrors to be swapped must have one size and one runtime");
  }
  std::swap(ours.memory, theirs.memory);
  std::swap(ours.storage, theirs.storage);
}

}  // namespace coexec::detail
