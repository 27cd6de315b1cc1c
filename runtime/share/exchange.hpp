// Moves one split pass's data between the caller's buffers and the CPU's copies. It runs on the
// pass's own thread, and never while a kernel of the pass is running on the caller's device.
#pragma once

#include "runtime/share/host_copy.hpp"
#include "runtime/share/operands.hpp"
#include "runtime/share/split_kernel.hpp"

namespace coexec::detail {

class Exchange {
 public:
  /// Throws Unfit if the buffers cannot be copied apart.
  Exchange(const Operands& operands, std::span<Parameter> parameters, cl_command_queue queue);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  /// One for each operand.
  const std::shared_ptr<std::vector<HostCopy>>& copies() const { return copies_; }

  /// Brings what the CPU needs to run any of `items`.
  void fetch(Range items, CopyStore& store, const Budget& budget);
  /// After the CPU's last launch. Returns an argument that was taken for read-only, and has been
  /// written. From then on it is merged.
  std::optional<std::size_t> audit();
  /// Gives the caller's buffers what the CPU made of `items`. If the two sides collide, it
  /// changes nothing and returns the argument in which they do.
  std::optional<std::size_t> merge(Range items, CopyPool& copiers);
  /// Unmaps everything, and waits.
  void finish();

  std::size_t bytes_to_host() const { return bytes_to_host_; }
  std::size_t bytes_to_device() const { return bytes_to_device_; }

 private:
  HostCopy::Use use_of(const Operand& operand) const;
  std::byte* map(const Operand& operand, Range bytes, cl_map_flags flags);
  void read(const Operand& operand, Range bytes, std::byte* copy);

  const Operands& operands_;
  std::span<Parameter> parameters_;
  cl_command_queue queue_;
  std::shared_ptr<std::vector<HostCopy>> copies_ = std::make_shared<std::vector<HostCopy>>();
  Commands commands_;
  std::vector<std::pair<cl_mem, void*>> mapped_;
  std::size_t bytes_to_host_ = 0;
  std::size_t bytes_to_device_ = 0;
};

}  // namespace coexec::detail
