// The plain values of the runtime's API: ranges, errors, options and statistics.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// OpenCL's handles point at these. Declaring them leaves the header version to the caller.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
struct _cl_command_queue;
struct _cl_event;
struct _cl_kernel;
struct _cl_mem;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace coexec::detail {
struct ArrayState;
class LoopBase;
struct MirrorState;
struct RuntimeState;
}  // namespace coexec::detail

#pragma GCC visibility push(default)
namespace coexec {

/// The items from `begin` up to, and not including, `end`.
struct Range {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  friend bool operator==(const Range&, const Range&) = default;
};

/// What a CPU body is given.
struct Chunk : Range {
  unsigned worker = 0;  ///< Below Runtime::workers(). No two running bodies share one.
  bool cold = false;    ///< The caches hold nothing: write them, do not read them.
};

/// Everything that the library throws, apart from std::bad_alloc and a body's own exceptions.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown by the pass that Runtime::cancel() stops.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

/// A sound device cannot run a loop. It sits that loop out, and stays in use for others.
class Unfit : public Error {
 public:
  using Error::Error;
};

struct DeviceInfo {
  enum class Type { gpu, accelerator, cpu };

  std::string name;
  std::string vendor;
  std::string platform;
  std::string driver;
  Type type = Type::gpu;
  unsigned compute_units = 0;
  std::size_t largest_group = 0;   ///< Work-items.
  std::size_t global_memory = 0;   ///< Bytes, as are the next three.
  std::size_t local_memory = 0;    ///< Per work-group.
  std::size_t largest_buffer = 0;  ///< One allocation.
  std::size_t alignment = 0;       ///< Of a sub-buffer's start.
  bool unified_memory = false;
  bool fine_grained_svm = false;
  bool doubles = false;
  bool denormals = false;  ///< In float32.
  bool atomics64 = false;
  unsigned nvidia_generation = 0;  ///< The major compute capability, or 0.
  bool slow_fma = false;           ///< The driver does not say that float32 `fma` is in hardware.
  std::string passed_over;         ///< Why it is used only when named, or empty.
  bool integer_dots = false;       ///< It has cl_khr_integer_dot_product, and OpenCL 3.
};

/// How a loop's items are shared between the CPU and the devices.
struct Split {
  enum class Policy { automatic, queue, fixed };

  Policy policy = Policy::automatic;
  double percent = 0;  ///< The devices' share under `fixed`.

  static Split automatic() { return {}; }
  static Split queue() { return {Policy::queue, 0}; }
  static Split fixed(double percent) { return {Policy::fixed, percent}; }
};

enum class MemoryKind { automatic, svm, mapped, copy };
enum class ExecutorKind { tbb, threads };
/// The last two are given only at an Options::verbosity of 1 and of 2.
enum class Severity { notice, warning, info, debug };

/// What the CPU, or one device, did in a pass.
struct SideStats {
  std::string name;
  std::size_t items = 0;
  std::size_t launches = 0;     ///< Calls of the side's body.
  double busy_seconds = 0;      ///< For the CPU, the mean over its workers.
  double transfer_seconds = 0;  ///< The part of that which the host spent moving data.
  std::size_t bytes_to_device = 0;
  std::size_t bytes_to_host = 0;
  bool lost = false;  ///< It failed in this pass.
};

/// One bar of a timeline. Times are seconds since the runtime was made.
struct Span {
  enum class Kind { compute, upload, download };

  Kind kind = Kind::compute;
  std::size_t side = 0;  ///< Index into PassStats::sides.
  unsigned worker = 0;
  Range items;
  double start = 0;
  double seconds = 0;
};

struct PassStats {
  std::string loop;
  std::size_t items = 0;
  double start = 0;              ///< Seconds since the runtime was made.
  double seconds = 0;            ///< Without `startup_seconds`.
  double startup_seconds = 0;    ///< Spent waiting for devices to open and build.
  double planned_share = 0;      ///< The percentage of items that the devices were meant to do.
  double device_share = 0;       ///< The percentage that they did.
  bool cold = false;             ///< See Chunk::cold.
  std::vector<SideStats> sides;  ///< The CPU, then each device.
  std::vector<Span> spans;       ///< Only with Options::trace.
};

/// Where Loop::check() found a device's result to differ from the CPU's.
struct Mismatch {
  std::string device;
  std::size_t argument = 0;  ///< Among the device body's, from 0.
  std::size_t item = 0;      ///< For a partial, the first of the chunk.
  std::size_t element = 0;   ///< Within the item, or the partial.
  std::string message;       ///< All of this, and the two values.
};

struct Options {
  Split split;
  /// "auto", "none", or a comma-separated list of numbers from devices() and parts of names.
  std::string device = "auto";
  /// CPU workers. 0 is as many as the arena, the affinity mask and the container's quota allow.
  unsigned threads = 0;
  /// Items in a chunk, rounded up to each loop's grain. 0 leaves it to the runtime.
  std::size_t chunk = 0;
  MemoryKind memory = MemoryKind::automatic;
  /// The most bytes to allocate on each device. 0 is most of its memory.
  std::size_t device_memory = 0;
  /// The most bytes that Runtime::allocate() and caches keep in memory. Beyond it they use files in
  /// TMPDIR or /var/tmp. 0 is most of what the machine and the container allow.
  std::size_t host_memory = 0;
  /// This is number `process` of the `processes` that share out the machine's devices and memory.
  unsigned process = 0;
  unsigned processes = 1;
  ExecutorKind executor = ExecutorKind::tbb;
  /// Makes the automatic split wait for devices to open, as the other two always do.
  bool wait_for_devices = false;
  /// A launch is abandoned after this many seconds, or 20 times its prediction if that is more.
  double patience = 10;
  /// Where built programs, and hints about the devices, are kept. Unset is the user's cache
  /// directory; empty is nowhere.
  std::optional<std::string> program_cache;
  /// Fills PassStats::spans.
  bool trace = false;
  /// These two are called on the caller's thread, or for an enqueued pass on the one that runs it.
  /// Without `log` the library is silent.
  std::function<void(Severity, std::string_view)> log;
  std::function<void(const PassStats&)> on_pass;  ///< For loops that have a device body.
  /// At 1, `log` also hears why a device is or is not opened, each build, the kernel chosen and the
  /// split. At 2, it hears of every pass.
  unsigned verbosity = 0;
  /// Runs the CPU's side of Runtime::share: "auto", "none", or a number or a name as for `device`.
  std::string cpu_driver = "auto";
};

/// Every OpenCL device: GPUs, then accelerators, then CPUs. Empty where there is no driver.
std::vector<DeviceInfo> devices();

}  // namespace coexec
#pragma GCC visibility pop
