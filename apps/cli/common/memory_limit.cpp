// Of the limit, an eighth is for the pages of files that the runtime lets stay, at least an eighth
// for its arrays, and an eighth for the buffers of a device that shares the host's memory. The
// rest must hold the program, its drivers, the job's own memory, and the pages in use.
#include "apps/cli/common/memory_limit.hpp"

#include <malloc.h>

#include <cmath>
#include <fstream>

#include <fmt/core.h>

#include "apps/common/paging.hpp"
#include "apps/table/columnar_file.hpp"

namespace coexec::cli {
namespace {

constexpr double mebibyte = 0x1p20;
/// Listing PoCL takes 60 MiB, and its compiler 165 more.
constexpr double driver_bytes = 256 * mebibyte;
constexpr double least_limit_for_devices = 2 * driver_bytes;
/// The code that has yet to run, buffers of files, and what malloc holds on to.
constexpr double sundry_bytes = 8 * mebibyte;
/// A chunk goes through a step of a few arrays, and each may straddle two huge pages.
constexpr double worker_bytes = 8 * mebibyte;
/// Arrow's code, a row group that is being written, and the pages that a worker is decoding.
constexpr double arrow_bytes = 48 * mebibyte;
constexpr double arrow_worker_bytes = 8 * mebibyte;

/// Whether the runtime lists the devices as it is made.
bool insists_on_devices(const Options& options) {
  const bool fixed = options.split.policy == Split::Policy::fixed;
  return options.device != "none" &&
         (options.device != "auto" || options.split.policy == Split::Policy::queue ||
          (fixed ? options.split.percent > 0 : options.wait_for_devices));
}

bool leaves_devices_open(const Options& options) {
  return options.device == "auto" && options.split.policy == Split::Policy::automatic &&
         !options.wait_for_devices;
}

}  // namespace

// getrusage() would count the parent's from before the exec.
std::size_t peak_memory() {
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return 1024 * kibibytes;
}

bool has_room_for_devices(const Options& options) {
  return options.host_memory == 0 || !leaves_devices_open(options) ||
         static_cast<double>(options.host_memory) >= least_limit_for_devices;
}

MemoryLimit::MemoryLimit(const Runtime& runtime, const Options& options, bool strict)
    : runtime_(runtime),
      limit_(static_cast<double>(options.host_memory)),
      chunk_(static_cast<double>(options.chunk)),
      strict_(strict),
      wants_devices_(insists_on_devices(options)),
      may_look_for_devices_(leaves_devices_open(options)) {
  if (limit_ == 0) return;
  if (!has_room_for_devices(options)) {
    runtime.log(Severity::info,
                fmt::format("no device is looked for: that takes a --host-memory of {}M",
                            least_limit_for_devices / mebibyte));
  }
  // Left to itself, malloc comes to keep freed blocks of up to 32 MiB, for each thread.
  mallopt(M_MMAP_THRESHOLD, step_bytes);  // NOLINT(concurrency-mt-unsafe): it takes a lock.
  mallopt(M_TRIM_THRESHOLD, step_bytes);  // NOLINT(concurrency-mt-unsafe)
  program_ = strict ? static_cast<double>(peak_memory()) : 0;
  job_ = sundry_bytes + runtime.workers() * worker_bytes;
  keep_room();
}

void MemoryLimit::admit(const NeedOf& need_of, table::Shape shape, bool exact) {
  if (limit_ == 0) return;
  if (while_opening_ == 0) while_opening_ = static_cast<double>(peak_memory());
  const Need need = need_of(shape);
  // What the reader and the jobs know of each column, and a sample of the rows.
  const double of_columns = shape.dims * 2560 + std::min(shape.rows, 1024.0) * shape.row_bytes();
  const double each = worker_bytes + need.each + shape.dims * 512 +
                      2 * std::min(chunk_, shape.rows) * shape.row_bytes();
  job_ = sundry_bytes + of_columns + need.enough + runtime_.workers() * each;
  if (table::arrow_is_loaded()) job_ += arrow_bytes + runtime_.workers() * arrow_worker_bytes;
  // Keeping to a limit takes a little memory too, which must not fail a job that would just fit.
  leeway_ = program_ + shape.rows * shape.row_bytes() < limit_ ? 2 * mebibyte : 0;
  if (strict_ && program_ + (exact ? need.least : 0) > limit_) refuse();
  check();
  keep_room();
}

void MemoryLimit::keep_room() {
  const bool devices = runtime_.may_use_devices();
  const double left =
      limit_ * (devices ? 6 : 7) / 8 - program_ - job_ - (devices ? driver_bytes : 0);
  reserved_ = {};
  reserved_ = reserve_room(
      runtime_, static_cast<std::size_t>(limit_ / 2 - std::clamp(left, limit_ / 8, limit_ / 2)));
}

double MemoryLimit::sufficient() const {
  // The first rows of a wide text may take more than the job, but an input in memory is no need.
  const double own = std::max(program_ + job_, while_opening_ > limit_ ? while_opening_ : 0);
  const double alone = own * 8 / 6;
  const bool devices =
      wants_devices_ ||
      (may_look_for_devices_ && std::max(alone + 2 * mebibyte, limit_) >= least_limit_for_devices);
  return devices ? (own + driver_bytes) * 8 / 5 : alone;
}

void MemoryLimit::check() const {
  if (!strict_ || limit_ == 0 || limit_ >= sufficient()) return;
  if (static_cast<double>(peak_memory()) > limit_ + leeway_) refuse();
}

void MemoryLimit::refuse() const {
  // The program's size differs a little from run to run.
  const double named = std::ceil(sufficient() / mebibyte) + 1;
  throw Error(fmt::format("--host-memory is too small for this job. Give it {:.0f}M{}.", named,
                          wants_devices_           ? ", or use --device none, which needs far less"
                          : runtime_.workers() > 1 ? ", or use fewer --threads, which need less"
                                                   : ""));
}

void MemoryLimit::warn_if_passed() const {
  if (limit_ == 0 || static_cast<double>(peak_memory()) <= limit_) return;
  runtime_.log(Severity::warning,
               fmt::format("the job took {} MiB at its peak, which is more than --host-memory",
                           peak_memory() >> 20));
}

}  // namespace coexec::cli
