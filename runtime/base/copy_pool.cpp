#include "runtime/base/copy_pool.hpp"

#include <atomic>
#include <cstring>
#include <system_error>

#include "runtime/base/intervals.hpp"

namespace coexec::detail {

CopyPool::~CopyPool() {
  for (TaskThread& helper : helpers_) helper.stop([] { return false; });
}

void CopyPool::share(std::size_t count, std::size_t element_bytes,
                     const std::function<void(Range)>& work) {
  constexpr std::size_t slice_bytes = std::size_t{128} << 10;
  const std::size_t slice = divide_up(slice_bytes, element_bytes);
  if (count < 4 * slice) return work({0, count});

  struct Progress {
    std::atomic<std::size_t> taken = 0;
    std::atomic<std::size_t> done = 0;
  };
  const auto progress = std::make_shared<Progress>();
  // A helper that comes late takes nothing, and so never touches `work`.
  const auto help = [progress, count, slice, work = &work] {
    for (std::size_t at = 0; (at = progress->taken.fetch_add(slice)) < count;) {
      (*work)({at, std::min(count, at + slice)});
      progress->done += slice;
    }
  };
  const std::size_t threads = std::min<std::size_t>(threads_, count / slice / 2);
  try {
    for (std::size_t i = 0; i + 1 < threads; ++i) {
      if (i == helpers_.size()) helpers_.emplace_back(TaskThread::Priority::urgent);
      helpers_[i].post(help);
    }
  } catch (const std::system_error&) {
    // With no thread to be had, the caller does more.
  }
  help();
  while (progress->done < count) std::this_thread::yield();
}

void CopyPool::copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  share(bytes, 1,
        [=](Range part) { std::memcpy(to + part.begin, from + part.begin, part.size()); });
}

}  // namespace coexec::detail
