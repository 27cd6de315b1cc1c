// Facts about the process that the runtime lives in.
#pragma once

#include <chrono>
#include <filesystem>

namespace coexec::detail {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

inline Clock::time_point in_seconds(double seconds) {
  return Clock::now() +
         std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

/// True in a process forked from one that had used the runtime. The threads of oneTBB and of the
/// OpenCL drivers did not come with it, so any call into either may hang, destructors included.
bool in_forked_child();

/// The cores that the affinity mask and the container's CPU quota allow.
unsigned usable_cores();

/// The cores' worth of time that the control groups under `root` allow, or 0 for no limit.
/// `membership` is the process's list of groups.
unsigned cpu_quota(const std::filesystem::path& root, const std::filesystem::path& membership);

/// The same for bytes of memory.
std::size_t memory_quota(const std::filesystem::path& root,
                         const std::filesystem::path& membership);

/// The bytes that the machine has, or the container allows.
std::size_t usable_memory();

/// Whether the limits on the process's address space leave it this much more.
bool can_allocate(std::size_t bytes);

/// Lets the calling thread, and those that it starts, take a core as soon as they wake. It gets no
/// more time than others, and so needs no privilege. Linux ignores it before 6.12.
void ask_for_short_slices();

/// The CPU time that the calling thread has used.
double thread_cpu_seconds();

}  // namespace coexec::detail
