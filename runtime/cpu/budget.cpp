#include "runtime/cpu/budget.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <thread>

#include <coexec/array.hpp>

#include "runtime/base/process.hpp"

namespace coexec::detail {
namespace {

std::shared_ptr<void> allocate_in_file(std::size_t bytes) {
  // /tmp is often in memory itself.
  const char* chosen =
      std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing here sets it.
  const std::string folder = chosen != nullptr && *chosen != 0 ? chosen : "/var/tmp";
  std::string path = folder + "/coexec-XXXXXX";
  const int file = mkostemp(path.data(), O_CLOEXEC);
  // Reserved now, since a full disk would later be a signal and not an error.
  int failure = file < 0 || unlink(path.c_str()) != 0
                    ? errno
                    : posix_fallocate(file, 0, static_cast<off_t>(bytes));
  void* start =
      failure != 0 ? MAP_FAILED : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (failure == 0 && start == MAP_FAILED) failure = errno;
  if (file >= 0) close(file);
  if (failure != 0) {
    throw Error("there is too little memory for another " + std::to_string(bytes >> 20) +
                " MiB, and " + folder + " cannot take it: " +
                std::generic_category().message(failure) + ". Set TMPDIR to a folder with room.");
  }
  return {start, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

}  // namespace

/// Hands the pages of files back whenever the process nears its limit. The system would take them
/// when it needed to, but a batch scheduler counts them first.
struct Budget::Pager {
  struct Mapping {
    std::weak_ptr<const void> owner;
    std::span<const std::byte> bytes;
  };

  static constexpr std::chrono::microseconds period{1000};

  ~Pager() {
    thread = {};
    close(statm);
  }

  std::size_t resident_of_files() const {
    std::array<char, 128> text{};
    std::ignore = pread(statm, text.data(), text.size() - 1, 0);
    // The third number.
    char* at = text.data();
    std::size_t pages = 0;
    for (int i = 0; i < 3; ++i) pages = std::strtoull(at, &at, 10);
    return pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  }

  /// Whoever calls while pages are being dropped waits, and so maps no more meanwhile.
  void tend() {
    const std::lock_guard lock(mutex);
    // The other half of the room is for an array that a job is about to touch all over.
    const std::size_t room = limit / 2 - std::min(limit / 2, used->load());
    if (resident_of_files() <= of_libraries + std::max(limit / 8, room / 2)) return;
    for (const auto& [owner, bytes] : mappings) {
      if (const auto alive = owner.lock())
        madvise(const_cast<std::byte*>(bytes.data()), bytes.size(), MADV_DONTNEED);
    }
    // What is left may include pages that other threads have just mapped, so this rises slowly.
    of_libraries = std::min(resident_of_files(), of_libraries + (std::size_t{64} << 10));
  }

  std::size_t limit = 0;
  std::shared_ptr<const std::atomic<std::size_t>> used;
  int statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  std::size_t of_libraries = resident_of_files();
  std::mutex mutex;
  std::vector<Mapping> mappings;
  std::jthread thread;
};

// The rest is for the program, its small allocations, and the pages of files that are in use.
Budget::Budget(std::size_t limit, unsigned processes)
    : most_(limit > 0 ? limit / 2 : usable_memory() / processes / 4 * 3) {
  if (limit == 0) return;
  pager_ = {new Pager{limit, used_}, [forked = in_forked_child()](const Pager* pager) {
              if (forked == in_forked_child()) delete pager;
            }};
}

void Budget::tend() const {
  if (pager_ && !in_forked_child()) pager_->tend();
}

void Budget::watch(const std::shared_ptr<const void>& owner,
                   std::span<const std::byte> bytes) const {
  if (!pager_) return;
  const std::lock_guard lock(pager_->mutex);
  std::erase_if(pager_->mappings,
                [](const Pager::Mapping& mapping) { return mapping.owner.expired(); });
  pager_->mappings.push_back({owner, bytes});
  if (!pager_->thread.joinable())
    pager_->thread = std::jthread([pager = pager_.get()](const std::stop_token& stop) {
      ask_for_short_slices();
      for (; !stop.stop_requested(); std::this_thread::sleep_for(Pager::period)) pager->tend();
    });
}

std::shared_ptr<void> Budget::allocate(std::size_t count, std::size_t element_bytes) const {
  constexpr std::size_t page = 4096;
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  constexpr std::size_t worth_a_file = std::size_t{256} << 10;
  if (count > std::numeric_limits<std::size_t>::max() / 4 / element_bytes) throw std::bad_alloc();
  const std::size_t bytes = count * element_bytes;
  // Small ones may go over the limit, but not without end: there may be thousands of shards.
  const bool far_over = *used_ > most_ + 4 * worth_a_file;
  if (bytes > std::max(room(), far_over ? page : worth_a_file)) {
    std::shared_ptr<void> file = allocate_in_file(bytes);
    watch(file, {static_cast<const std::byte*>(file.get()), bytes});
    return file;
  }
  std::shared_ptr<void> pages = allocate_pages(count, element_bytes);
  void* start = pages.get();
  // A huge page for the last few bytes would take more than is counted.
  if (pager_ && bytes > huge_page) {
    madvise(static_cast<char*>(start) + bytes / huge_page * huge_page, bytes % huge_page,
            MADV_NOHUGEPAGE);
  }
  *used_ += bytes;
  return {start, [pages = std::move(pages), used = used_, bytes](void* /*start*/) mutable {
            pages.reset();
            *used -= bytes;
          }};
}

}  // namespace coexec::detail
