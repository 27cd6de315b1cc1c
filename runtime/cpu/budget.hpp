// Keeps large allocations within a limit, by putting the rest in files that the system pages.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <span>

namespace coexec::detail {

/// What a device with unified memory gets of Options::host_memory, beside the Budget's half.
inline std::size_t device_share_of(std::size_t limit) {
  return std::max(std::size_t{32} << 20, limit / 8);
}

class Budget {
 public:
  /// `limit` is as Options::host_memory. Without one, `processes` share the machine's memory.
  Budget(std::size_t limit, unsigned processes);

  std::size_t room() const { return most_ - std::min(most_, used_->load()); }
  std::shared_ptr<void> allocate(std::size_t count, std::size_t element_bytes) const;
  /// For workers, between chunks: when they have every core, a thread alone would be late.
  void tend() const;
  /// As Runtime::paged.
  void watch(const std::shared_ptr<const void>& owner, std::span<const std::byte> bytes) const;

 private:
  struct Pager;

  std::shared_ptr<Pager> pager_;  ///< Only with a limit that the caller has set.
  std::size_t most_;
  std::shared_ptr<std::atomic<std::size_t>> used_ = std::make_shared<std::atomic<std::size_t>>();
};

}  // namespace coexec::detail
