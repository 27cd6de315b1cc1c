// The half of a loop that runs on a device: an OpenCL kernel, or a callback that enqueues work.
#pragma once

#include <array>

#include <coexec/array.hpp>
#include <coexec/types.hpp>

#pragma GCC visibility push(default)
namespace coexec {

class Launch;

/// How a kernel is built and launched on one device.
struct Tuning {
  std::string build_options;
  std::size_t group_size = 0;  ///< 0 leaves it to the runtime.
  std::size_t items_per_work_item = 1;
  /// Above 0, the most work-groups to launch: the kernel then strides over its items.
  std::size_t most_groups = 0;
  /// If not empty, why this device cannot run the kernel. It then sits the loop out.
  std::string unsuitable;
  /// If set, it is called in place of launching the body's kernel, and may run several. Its first
  /// call is in the background, on no items, and is the time to build and check: throwing Unfit
  /// makes the device sit the loop out, then or later.
  std::function<void(const Launch&)> enqueue;
  /// For Launch::run: a program to use in place of the body's source. It must outlive the runtime.
  const char* source = nullptr;
  /// For a body with partials: called after the device's last launch of a pass, before they are
  /// read. It has no items, so it may not use the per-item buffers.
  std::function<void(const Launch&)> conclude;
};

/// A kernel's argument: a buffer, or a value.
struct Argument {
  template <Element T>
  Argument(const T& value)  // NOLINT(google-explicit-constructor)
      : bytes(reinterpret_cast<const char*>(&value), sizeof value) {
    static_assert(!detail::is_view<T>, "A span is no argument: give a buffer, or a value");
  }

  template <Element T>
  T as() const {
    T value{};
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::string bytes;
};

/// What a callback is given. The handles are lent for the call; do not release them.
class Launch {
 public:
  Range items;
  _cl_command_queue* queue = nullptr;
  std::span<_cl_mem* const> buffers;  ///< One for each of the body's arrays, as a kernel has them.

  /// What the body's kernel would be given: `first`, `count`, and the rest.
  virtual std::vector<Argument> arguments() const = 0;
  /// Enqueues a kernel of the body's source, with enough work-items for `count` items. Builds it
  /// the first time, and throws Unfit if that fails.
  virtual void run(const std::string& name, const Tuning& tuning, std::size_t count,
                   const std::vector<Argument>& arguments) const = 0;
  /// The loop's buffer number `index` on this device. It keeps its contents unless it must grow,
  /// and a size of 0 frees it. Throws Unfit if it would exceed Options::device_memory.
  virtual _cl_mem* scratch(std::size_t index, std::size_t bytes) const = 0;
  /// These three wait for the queue.
  virtual void write(_cl_mem* buffer, std::span<const std::byte> bytes) const = 0;
  virtual void read(_cl_mem* buffer, std::span<std::byte> bytes) const = 0;
  virtual void wait() const = 0;
  /// Gives this launch the time to build programs, for a library that builds its own.
  virtual void allow_building() const = 0;
  /// Reaches Options::log once, after the device's name.
  virtual void warn(const std::string& message) const = 0;
  /// The same for Severity::info, each time.
  virtual void inform(const std::string& /*message*/) const {}
  /// Takes over the event of a command that the callback has enqueued itself, and fails the launch
  /// if that fails. Some drivers give no other sign.
  virtual void watch(_cl_event* /*event*/) const {}
  /// What has been found out about this device under this driver, such as a check's verdict. It is
  /// kept with the built programs.
  virtual std::optional<std::string> recall(const std::string& /*question*/) const { return {}; }
  virtual void remember(const std::string& /*question*/, const std::string& /*answer*/) const {}
  /// The bytes that scratch buffers could still take without displacing any of the loop's arrays.
  virtual std::size_t room() const { return 0; }

 protected:
  ~Launch() = default;
};

/// Stands for an argument that the caller has set on its own kernel, such as local memory.
inline constexpr struct Keep {
} keep;

/// Made by Runtime::kernel, Runtime::whole_kernel or Runtime::callback.
///
/// Its functions run on a device's thread, which outlives the loop if the driver hangs. They must
/// capture by value. One that captures a Runtime or a Mirror may keep the runtime for that long.
struct DeviceBody {
  std::string source;
  std::string name;
  std::function<Tuning(const DeviceInfo&)> tune;
  /// In place of a kernel. Returns the event of its last command, which the runtime releases, or
  /// null to mean everything that it enqueued.
  std::function<_cl_event*(const Launch&)> enqueue;
  std::vector<Array> arguments;
  _cl_kernel* built = nullptr;
  bool whole_arrays = false;
  std::size_t width = 0;
  std::array<std::size_t, 2> group{};

  /// Its buffers are the arrays from item 0. A device that cannot hold them sits out.
  DeviceBody whole() && {
    whole_arrays = true;
    return std::move(*this);
  }
  /// A whole-array kernel over a 2-D range: this many columns in dimension 0, and a row for each
  /// item in dimension 1.
  DeviceBody by_rows(std::size_t columns) && {
    width = columns;
    return std::move(*this);
  }
  /// For a whole-array kernel that needs work-groups of one size. Launches start at multiples of
  /// it, and the last is rounded up to one.
  DeviceBody in_groups(std::size_t x, std::size_t y = 1) && {
    group = {x, y};
    return std::move(*this);
  }

  DeviceBody tuned(std::function<Tuning(const DeviceInfo&)> choose) && {
    tune = std::move(choose);
    return std::move(*this);
  }
};

}  // namespace coexec
#pragma GCC visibility pop
