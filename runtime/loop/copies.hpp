// The copies of a mirror's bytes, and which parts of each are current.
#pragma once

#include <list>

#include <coexec/mirror.hpp>

#include "runtime/device/device.hpp"
#include "runtime/loop/array_state.hpp"

namespace coexec::detail {

class Copies : public std::enable_shared_from_this<Copies> {
 public:
  using GiveUp = std::function<bool()>;

  /// `adopted` is the device of the caller's queue, if there is one.
  Copies(const MirrorSpec& spec, const std::shared_ptr<Device>& adopted);
  Copies(const Copies&) = delete;
  Copies& operator=(const Copies&) = delete;
  ~Copies();

  std::span<std::byte> host() const { return {storage_->item(0), storage_->bytes()}; }
  bool home_is_on_device() const { return home_ != nullptr; }
  /// The caller's buffer, if a kernel can be given it. Otherwise a device needs a replica of
  /// storage().
  cl_mem callers_buffer() const { return window_.get(); }
  const std::shared_ptr<ArrayState>& storage() const { return storage_; }

  /// The caller may have changed the home.
  void start_from_home();
  void complete_home(const GiveUp& give_up);
  /// Throws Error if the only copy was on a device that is lost.
  void bring_to_host(Range bytes, const GiveUp& give_up);
  /// What the copy that the device's kernels use lacks.
  std::vector<Range> missing_on(const std::shared_ptr<Device>& device, Range bytes);
  void sent_to(const std::shared_ptr<Device>& device, Range bytes);
  /// By the host, if `device` is null.
  void written_by(const std::shared_ptr<Device>& device, Range bytes);

  bool held = false;

 private:
  struct Copy {
    std::shared_ptr<Device> device;
    Intervals current;
  };

  Copy& used_by(const std::shared_ptr<Device>& device);
  void read(Session& session, Copy& copy, Range bytes);

  std::shared_ptr<void> owned_;
  std::shared_ptr<ArrayState> storage_;
  Buffer buffer_;
  std::size_t offset_ = 0;
  Buffer window_;

  std::mutex mutex_;
  Intervals on_host_;
  std::list<Copy> copies_;
  Copy* home_ = nullptr;
};

struct MirrorState {
  /// Throws if a pass is using it.
  void require_idle(const char* action) const;

  std::shared_ptr<RuntimeState> runtime;
  std::shared_ptr<Copies> copies;
  std::atomic<unsigned> passes = 0;
};

}  // namespace coexec::detail
