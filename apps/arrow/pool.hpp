// Where Arrow gets its memory while it reads one file.
#pragma once

#include <arrow/memory_pool.h>

#include <map>
#include <mutex>

#include "apps/table/columnar_file.hpp"

namespace coexec::arrow_module {

/// A writer may have made a page or a record batch of any size, which must be unpacked whole. Large
/// buffers are therefore the runtime's, which can keep them in files.
class Pool final : public arrow::ProxyMemoryPool {
 public:
  Pool(table::ArrowLibrary::Allocate allocate, std::size_t file_bytes)
      : ProxyMemoryPool(arrow::system_memory_pool()),
        allocate_(std::move(allocate)),
        most_(std::max(least_limit, static_cast<std::int64_t>(file_bytes) * best_compression)) {}

  arrow::Status Allocate(std::int64_t size, std::int64_t alignment, std::uint8_t** out) override {
    if (size < large) return ProxyMemoryPool::Allocate(size, alignment, out);
    if (size > most_)
      return arrow::Status::Invalid("it claims ", size, " bytes, which is more than it can hold");
    try {
      std::shared_ptr<void> pages = allocate_(size);
      *out = static_cast<std::uint8_t*>(pages.get());
      const std::lock_guard lock(mutex_);
      lent_[*out] = std::move(pages);
    } catch (const std::exception& failure) {
      return arrow::Status::OutOfMemory(failure.what());
    }
    return arrow::Status::OK();
  }

  arrow::Status Reallocate(std::int64_t old_size, std::int64_t size, std::int64_t alignment,
                           std::uint8_t** buffer) override {
    if (old_size < large && size < large)
      return ProxyMemoryPool::Reallocate(old_size, size, alignment, buffer);
    std::uint8_t* fresh = nullptr;
    ARROW_RETURN_NOT_OK(Allocate(size, alignment, &fresh));
    std::copy_n(*buffer, std::min(old_size, size), fresh);
    Free(std::exchange(*buffer, fresh), old_size, alignment);
    return arrow::Status::OK();
  }

  void Free(std::uint8_t* buffer, std::int64_t size, std::int64_t alignment) override {
    if (size < large) return ProxyMemoryPool::Free(buffer, size, alignment);
    const std::lock_guard lock(mutex_);
    lent_.erase(buffer);
  }

 private:
  static constexpr std::int64_t large = std::int64_t{4} << 20;
  static constexpr std::int64_t least_limit = std::int64_t{64} << 20;
  /// Zstandard's, on one repeated byte.
  static constexpr std::int64_t best_compression = std::int64_t{1} << 15;

  table::ArrowLibrary::Allocate allocate_;
  std::int64_t most_;
  std::mutex mutex_;
  std::map<std::uint8_t*, std::shared_ptr<void>> lent_;
};

}  // namespace coexec::arrow_module
