#include "runtime/base/process.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>
#include <ctime>
#include <fstream>
#include <string>
#include <thread>

namespace coexec::detail {

namespace {

std::filesystem::path own_group(const std::filesystem::path& membership) {
  std::ifstream groups(membership);
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::/")) return line.substr(4);
  }
  return {};
}

}  // namespace

bool in_forked_child() {
  // The runtime's only process-wide state: a child must know even in a runtime of its own making.
  static const pid_t first_user = getpid();
  return getpid() != first_user;
}

unsigned cpu_quota(const std::filesystem::path& root, const std::filesystem::path& membership) {
  unsigned least = 0;
  const auto allow = [&](double quota, double period) {
    if (quota <= 0 || period <= 0) return;
    const auto cores = static_cast<unsigned>(std::ceil(quota / period));
    least = least == 0 ? cores : std::min(least, cores);
  };

  for (std::filesystem::path group = own_group(membership);; group = group.parent_path()) {
    double quota = 0;
    double period = 0;
    std::ifstream(root / group / "cpu.max") >> quota >> period;
    allow(quota, period);
    if (group.empty()) break;
  }

  double quota = 0;
  double period = 0;
  std::ifstream(root / "cpu/cpu.cfs_quota_us") >> quota;
  std::ifstream(root / "cpu/cpu.cfs_period_us") >> period;
  allow(quota, period);
  return least;
}

unsigned usable_cores() {
  cpu_set_t mask;
  const unsigned cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                             ? static_cast<unsigned>(CPU_COUNT(&mask))
                             : std::thread::hardware_concurrency();
  const unsigned quota = cpu_quota("/sys/fs/cgroup", "/proc/self/cgroup");
  return std::max(1U, quota > 0 ? std::min(cores, quota) : cores);
}

std::size_t usable_memory() {
  auto least = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const auto allow = [&](const std::filesystem::path& file) {
    if (std::size_t limit = 0; std::ifstream("/sys/fs/cgroup" / file) >> limit)
      least = std::min(least, limit);
  };
  allow("memory/memory.limit_in_bytes");
  for (std::filesystem::path group = own_group("/proc/self/cgroup");; group = group.parent_path()) {
    allow(group / "memory.max");
    if (group.empty()) return least;
  }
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
