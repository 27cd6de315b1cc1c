#include "runtime/base/process.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <ctime>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

namespace coexec::detail {

namespace {

/// The folders of the process's control groups and of their ancestors, in the unified hierarchy and
/// in version 1's for `controller`. A batch scheduler's limit is on the job's own group, and a
/// container may see its own as the root.
std::vector<std::filesystem::path> groups_for(const std::string& controller,
                                              const std::filesystem::path& root,
                                              const std::filesystem::path& membership) {
  std::vector<std::filesystem::path> folders{root, root / controller};
  std::ifstream lines(membership);
  for (std::string number, names, path; std::getline(lines, number, ':') &&
                                        std::getline(lines, names, ':') &&
                                        std::getline(lines, path);) {
    if (!names.empty() && (',' + names + ',').find(',' + controller + ',') == std::string::npos)
      continue;
    std::filesystem::path folder = names.empty() ? root : root / controller;
    for (const auto& step : std::filesystem::path(path).relative_path())
      folders.push_back(folder /= step);
  }
  return folders;
}

/// Of two limits, where 0 is none.
template <class T>
T tighter(T a, T b) {
  return a == 0 || b == 0 ? a + b : std::min(a, b);
}

}  // namespace

bool in_forked_child() {
  // For the whole process: a child must know even in a runtime of its own making.
  // Asking for the process's number would add a system call to every launch.
  static std::atomic<bool> forked = false;
  [[maybe_unused]] static const int watching =
      pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return forked;
}

unsigned cpu_quota(const std::filesystem::path& root, const std::filesystem::path& membership) {
  unsigned least = 0;
  for (const std::filesystem::path& group : groups_for("cpu", root, membership)) {
    double quota = 0;
    double period = 0;
    std::ifstream(group / "cpu.max") >> quota >> period;
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
    if (quota > 0 && period > 0)
      least = tighter(least, static_cast<unsigned>(std::min(std::ceil(quota / period), 1e9)));
  }
  return least;
}

std::size_t memory_quota(const std::filesystem::path& root,
                         const std::filesystem::path& membership) {
  std::size_t least = 0;
  for (const std::filesystem::path& group : groups_for("memory", root, membership)) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      if (std::size_t limit = 0; std::ifstream(group / name) >> limit)
        least = tighter(least, limit);
    }
  }
  return least;
}

unsigned usable_cores() {
  cpu_set_t mask;
  const unsigned cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                             ? static_cast<unsigned>(CPU_COUNT(&mask))
                             : std::thread::hardware_concurrency();
  const unsigned quota = cpu_quota("/sys/fs/cgroup", "/proc/self/cgroup");
  return std::max(1U, tighter(cores, quota));
}

std::size_t usable_memory() {
  return tighter(static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
                 memory_quota("/sys/fs/cgroup", "/proc/self/cgroup"));
}

bool can_allocate(std::size_t bytes) {
  void* probe = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

void ask_for_short_slices() {
  // The kernel's sched_attr, which glibc has declared only since 2.41.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t slice_nanoseconds, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.slice_nanoseconds = 100'000;
  if (attributes.policy == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

double thread_cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace coexec::detail
