// The mirrors of one loop, as its CPU side sees them.
#pragma once

#include "runtime/device/mirror_memory.hpp"
#include "runtime/loop/pass.hpp"
#include "runtime/loop/runtime_state.hpp"

namespace coexec::detail {

/// Every MirrorState is one of these.
struct BoundMirror : MirrorState {
  static BoundMirror& of(const std::shared_ptr<MirrorState>& state) {
    return static_cast<BoundMirror&>(*state);
  }

  /// As Mirror::release, at once or when the passes that are using it have ended. A failure can
  /// only be logged.
  void release_when_idle() noexcept;
  void end_use() noexcept;

  /// Its handles and its loops keep this alive. A device's thread may be the last to hold a role,
  /// and the runtime should end on the caller's, which then waits for the driver.
  std::weak_ptr<RuntimeState> runtime;
  std::shared_ptr<MirrorMemory> memory;
  std::atomic<unsigned> passes = 0;  ///< That are using it.
  std::atomic<bool> to_be_released = false;
};

/// For an array that is a role of a mirror.
inline MirrorMemory& memory_of(const ArrayState& array) {
  return *BoundMirror::of(array.mirror()).memory;
}

class Mirrors {
 public:
  /// While it lives, the caller may not swap, hold or release them.
  class Use {
   public:
    explicit Use(const Mirrors& mirrors) : arrays_(mirrors.arrays_) {
      for (const auto& array : arrays_) ++BoundMirror::of(array->mirror()).passes;
    }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() {
      for (const auto& array : arrays_) BoundMirror::of(array->mirror()).end_use();
    }

   private:
    Arrays arrays_;
  };

  explicit Mirrors(const std::vector<Array>& arrays) {
    for (const Array& array : arrays) {
      if (array.state()->mirror()) arrays_.push_back(array.state());
    }
  }

  bool any_on_device() const {
    return std::ranges::any_of(
        arrays_, [](const auto& array) { return memory_of(*array).home_is_on_device(); });
  }

  bool any_written() const { return std::ranges::any_of(arrays_, &ArrayState::written); }

  Arrays needing_room() const {
    Arrays storage;
    each([&](const ArrayState& /*array*/, MirrorMemory& memory) {
      if (memory.callers_buffer() == nullptr) storage.push_back(memory.storage());
    });
    return storage;
  }

  void begin_pass() const {
    each([](const ArrayState& /*array*/, MirrorMemory& memory) {
      if (!memory.held) memory.start_from_home();
    });
  }

  /// Brings to the host what these items read.
  void fetch(Range items, const Pass& pass) const {
    each([&](const ArrayState& array, MirrorMemory& memory) {
      if (array.role() == Role::output || items.empty()) return;
      memory.bring_to_host(array.bytes_for(items), [&] { return pass.out_of_grace(); });
    });
  }

  /// The CPU is about to run these items.
  void claim(Range items, const Pass& pass) const {
    fetch(items, pass);
    each([&](const ArrayState& array, MirrorMemory& memory) {
      if (array.written()) memory.directory().written_at(host_location, array.bytes_for(items));
    });
  }

  void end_pass(const Pass& pass) const {
    each([&](const ArrayState& array, MirrorMemory& memory) {
      if (array.written() && !memory.held)
        memory.complete_home([&] { return pass.out_of_grace(); });
    });
  }

 private:
  template <class Visit>
  void each(Visit visit) const {
    for (const auto& array : arrays_) visit(*array, memory_of(*array));
  }

  Arrays arrays_;
};

}  // namespace coexec::detail
