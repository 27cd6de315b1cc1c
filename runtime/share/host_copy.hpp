// The CPU's side's copy of one buffer, for one pass. This is all of the buffer that the CPU's
// thread sees, so a driver that hangs can write nothing of the caller's.
#pragma once

#include "runtime/base/copy_pool.hpp"
#include "runtime/cpu/budget.hpp"
#include "runtime/share/merge.hpp"

namespace coexec::detail {

struct HostCopy {
  enum class Use {
    audited,  ///< It is said to be read-only, and is compared afterwards.
    merged,
    read_slices,  ///< These two have a role, and only the CPU's items' part of them is copied.
    written_slices,
  };
  /// What is compared and merged at a time.
  static constexpr std::size_t block_bytes = 4096;

  /// Before the CPU's first launch.
  void fill(CopyPool& copiers) const;
  /// After its last: finds which blocks have `changed`.
  void compare(CopyPool& copiers);
  /// From the first byte of those to the last.
  Range changed_span() const;
  /// Calls `visit`, on several threads, for each of them. `device` has the bytes of changed_span().
  void each_change(std::byte* device, CopyPool& copiers,
                   const std::function<void(const Versions&)>& visit) const;

  Use use = Use::audited;
  std::size_t bytes = 0;
  std::size_t unit = 1;
  std::byte* work = nullptr;  ///< What the kernel is given.
  std::size_t room = 0;       ///< There. Intel's driver would copy a buffer of an odd size.
  /// What it starts with: a snapshot if it is merged, and otherwise the caller's buffer, mapped.
  std::byte* before = nullptr;
  std::vector<std::shared_ptr<void>> owners;
  std::vector<char> changed;
};

/// Memory for the copies, which a pass takes and the next uses again: touching new pages would take
/// longer than copying.
class CopyStore {
 public:
  /// For a new pass.
  void rewind() { taken_ = 0; }
  /// Whole pages, with a margin on either side: many a kernel reads a little beyond its buffers,
  /// and gets away with it on a GPU.
  std::byte* take(std::size_t bytes, const Budget& budget, HostCopy& owner);

 private:
  struct Slot {
    std::shared_ptr<void> memory;
    std::size_t bytes = 0;
  };

  std::vector<Slot> slots_;
  std::size_t taken_ = 0;
};

}  // namespace coexec::detail
