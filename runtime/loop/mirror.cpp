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

std::shared_ptr<MirrorState> make_mirror(const std::shared_ptr<RuntimeState>& runtime,
                                         const MirrorSpec& spec) {
  auto state = std::make_shared<BoundMirror>();
  state->runtime = runtime;
  state->memory = std::make_shared<MirrorMemory>(spec, *runtime->devices);
  state->storage = state->memory->storage();
  return state;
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
    runtime->log->warn("{}", error.what());
    runtime->deliver_log();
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
      ours.runtime != theirs.runtime) {
    throw Error("mirrors to be swapped must have one size and one runtime");
  }
  std::swap(ours.memory, theirs.memory);
  std::swap(ours.storage, theirs.storage);
}

}  // namespace coexec::detail
