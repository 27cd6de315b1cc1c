// Runs one loop on the CPU and on OpenCL devices at once.
//
//   coexec::Runtime runtime;
//   auto x = runtime.input(points, dims);
//   auto y = runtime.output(labels);
//   auto loop = runtime.loop(rows, [&](coexec::Range r) { /* C++ */ },
//                            runtime.kernel(source, "classify", x, y));
//   for (int i = 0; i < 100; ++i) loop.run();
#pragma once

#include <concepts>
#include <ranges>

#include <coexec/array.hpp>
#include <coexec/device_body.hpp>
#include <coexec/mirror.hpp>
#include <coexec/share.hpp>
#include <coexec/types.hpp>

#pragma GCC visibility push(default)
namespace coexec {
/// Contiguous memory that outlives the call: a container held by the caller, or a view of one.
template <class R>
concept HostData = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
                   std::ranges::borrowed_range<R> && Element<std::ranges::range_value_t<R>>;

template <class R>
concept WritableHostData =
    HostData<R> && !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<R>>>;

/// Called from several threads at once, with a Chunk or just its Range.
using CpuBody = std::function<void(const Chunk&)>;

struct LoopOptions {
  std::string name = "loop";  ///< For statistics and messages.
  std::size_t grain = 1;      ///< Chunks and launches start at multiples of this.
  std::size_t chunk = 0;      ///< The job's own choice, which Options::chunk overrides.
  std::vector<Array> arrays;  ///< Caches and partials that only the CPU body uses.
  /// Called before any item of a pass runs, and again if a lost cache makes it start over.
  std::function<void(bool cold)> begin;
  /// Called after that, before the CPU runs its first item, and not at all if it runs none. The
  /// devices are at work meanwhile.
  std::function<void()> begin_on_cpu;
};

/// What a job is about to do, as far as its shape tells.
struct Work {
  double core_seconds = 0;  ///< What one core would take, roughly.
  std::size_t bytes = 0;    ///< That a device would be sent.
  /// With the sources and tunings of its loops' bodies, and scalars for their arrays.
  std::vector<DeviceBody> bodies;
};

/// The CPU's time in loops and in for_each(), in seconds.
struct WorkerTime {
  double elapsed = 0;
  /// What having fewer chunks than workers would add, if each worker had a core.
  double serial = 0;
};

/// Learns from each pass how to share the next. One thread at a time may use a loop.
class Loop {
 public:
  explicit Loop(std::shared_ptr<detail::LoopBase> state) : state_(std::move(state)) {}

  /// Runs every item once. Rethrows what a CPU body throws.
  PassStats run();
  /// The same for some of the items, starting at a multiple of the grain.
  PassStats run(Range items);
  /// Says how many passes over this data are likely, with the next and those of later loops. That
  /// decides whether it is worth moving to a device, and whether one is worth opening.
  void expect(std::size_t passes);
  /// For a loop from Runtime::share, as clSetKernelArg. Passes that are enqueued keep the old one.
  void set_argument(std::size_t index, const KernelArgument& argument);

  /// For a job that saves `seconds` a pass if one device has all the items. Gives the passes from
  /// now on to one device, if the split allows it and would lose nothing, and says whether it has.
  /// Should that device fail, the CPU takes over.
  bool pin(double seconds);
  /// Not to be called during a pass, except from LoopOptions::begin.
  void unpin();
  /// Between passes, runs `task` on the pinned device with the loop's scratch buffers and no
  /// arrays. It must capture by value. False if the device has failed.
  bool visit(const std::function<void(const Launch&)>& task);

  /// For a runtime that has adopted a queue: starts a pass and returns at once. The pass follows
  /// the `after` events and the loop's earlier passes, and in an in-order queue it takes its place
  /// as a kernel would. The caller releases the event, which fails if the pass does. As after any
  /// failed command, the driver may then refuse all work in that context.
  [[nodiscard]] _cl_event* enqueue(std::span<_cl_event* const> after = {});
  /// Waits for the enqueued passes. Rethrows the first failure, or gives the last one's statistics.
  PassStats wait();

  /// Runs about `samples` chunks on the CPU and on each device, and returns the first difference in
  /// each chunk and array, and any write outside a chunk's slice. Floats may differ by `tolerance`
  /// times the largest in the chunk. Leaves the arrays as they were, apart from caches and
  /// partials. A shared kernel is compared with a plain launch instead, a whole buffer at a time.
  std::vector<Mismatch> check(double tolerance = 0, std::size_t samples = 8);

 private:
  std::shared_ptr<detail::LoopBase> state_;
};

class Runtime {
 public:
  // The tag changes with the layout of a public type, so that the loader stops an older program.
  /// Throws if a device that `options` names or needs is not there.
  [[gnu::abi_tag("v0_2")]] explicit Runtime(Options options = {});
  /// Shares work with the device of the caller's queue, in order or not, which it retains.
  [[gnu::abi_tag("v0_2")]] explicit Runtime(_cl_command_queue* queue, Options options = {});

  /// Item i reads its `per_item` elements, and those of `halo` items on either side.
  template <HostData R>
  Array input(R&& data, std::size_t per_item = 1, std::size_t halo = 0) const {
    return view(detail::Role::input, data, per_item, halo);
  }
  /// Every item reads all of it.
  template <HostData R>
  Array broadcast(R&& data) const {
    return view(detail::Role::broadcast, data, 1, 0);
  }
  /// Item i writes all of its `per_item` elements.
  template <WritableHostData R>
  Array output(R&& data, std::size_t per_item = 1) const {
    return view(detail::Role::output, data, per_item, 0);
  }
  /// Item i updates its `per_item` elements.
  template <WritableHostData R>
  Array inout(R&& data, std::size_t per_item = 1) const {
    return view(detail::Role::inout, data, per_item, 0);
  }
  /// Over host memory.
  template <WritableHostData R>
  Mirror<std::ranges::range_value_t<R>> mirror(R&& data) const {
    using T = std::ranges::range_value_t<R>;
    return Mirror<T>(
        state_, {.host = std::ranges::data(data), .bytes = std::ranges::size(data) * sizeof(T)});
  }

  /// Over `count` elements of a buffer in the adopted context, which it retains.
  template <Element T>
  Mirror<T> mirror(_cl_mem* buffer, std::size_t count, std::size_t byte_offset = 0) const {
    return Mirror<T>(state_, {.buffer = buffer, .offset = byte_offset, .bytes = count * sizeof(T)});
  }

  /// Over the start of an allocation from clSVMAlloc, coarse-grained or fine.
  template <Element T>
  Mirror<T> mirror_svm(T* pointer, std::size_t count) const {
    return Mirror<T>(state_, {.svm = pointer, .bytes = count * sizeof(T)});
  }

  template <Element T>
  Cache<T> cache(std::size_t items, std::size_t per_item = 1) const {
    return Cache<T>(detail::make_array({.role = detail::Role::cache,
                                        .elements = items * per_item,
                                        .element_bytes = sizeof(T),
                                        .per_item = per_item,
                                        .owner = allocate_bytes(items * per_item, sizeof(T))},
                                       0));
  }
  /// `merge` combines two elements, in any order, and does not throw. The work-items of a device
  /// share one accumulator, so a kernel updates it atomically.
  template <Element T, std::regular_invocable<T, T> Merge = std::plus<T>>
  Partial<T> partial(std::size_t size, const T& identity = {}, Merge merge = {}) const {
    auto merge_all = [merge](void* into, const void* from, std::size_t elements) {
      auto* total = static_cast<T*>(into);
      const auto* part = static_cast<const T*>(from);
      for (std::size_t i = 0; i < elements; ++i) total[i] = merge(total[i], part[i]);
    };
    return Partial<T>(detail::make_array({.role = detail::Role::partial,
                                          .elements = size,
                                          .element_bytes = sizeof(T),
                                          .real = detail::is_real<T>,
                                          .identity = &identity,
                                          .merge = merge_all},
                                         workers()));
  }

  /// One whose elements are merged a record at a time. A record starts as a copy of `identity`.
  template <Element T, std::invocable<std::span<T>, std::span<const T>> Merge>
  Partial<T> records(std::size_t count, std::span<const T> identity, Merge merge) const {
    auto merge_all = [merge, width = identity.size()](void* into, const void* from,
                                                      std::size_t records) {
      for (std::size_t at = 0; at < records * width; at += width) {
        merge(std::span(static_cast<T*>(into) + at, width),
              std::span(static_cast<const T*>(from) + at, width));
      }
    };
    return Partial<T>(detail::make_array({.role = detail::Role::partial,
                                          .elements = count,
                                          .element_bytes = identity.size_bytes(),
                                          .identity = identity.data(),
                                          .merge = merge_all},
                                         workers()));
  }

  /// A chunk kernel: `kernel void name(ulong first, ulong count, arguments...)`. Per-item buffers
  /// start at item `first` (less the halo, where the array has that many items before it). There
  /// may be more work-items than `count`, which may be 0.
  template <class... Arguments>
  static DeviceBody kernel(const std::string& source, const std::string& name,
                           const Arguments&... arguments) {
    return {.source = source, .name = name, .arguments = {argument(arguments)...}};
  }
  /// An existing kernel, indexed by get_global_id: it gets whole arrays, a global offset and an
  /// exact range. The device refuses one that asks for its group or the range's size: share() it.
  template <class... Arguments>
  static DeviceBody whole_kernel(std::string source, std::string name,
                                 const Arguments&... arguments) {
    return kernel(std::move(source), std::move(name), arguments...).whole();
  }

  /// The same, for a kernel that the caller has built in the adopted context. The loop retains it.
  /// `arguments` are its first ones; the rest, and any given as `keep`, stay as the caller set
  /// them.
  template <class... Arguments>
  static DeviceBody whole_kernel(_cl_kernel* built, const Arguments&... arguments) {
    return {.arguments = {argument(arguments)...}, .built = built, .whole_arrays = true};
  }

  /// A body that enqueues whatever it likes.
  static DeviceBody callback(std::vector<Array> arrays,
                             std::function<_cl_event*(const Launch&)> enqueue) {
    return {.enqueue = std::move(enqueue), .arguments = std::move(arrays)};
  }

  /// Shares a launch of a kernel of the adopted context, as it is, with a driver for the CPU. A
  /// pass leaves the buffers as clEnqueueNDRangeKernel would. What is learnt stays with the
  /// runtime, so this is cheap enough to call for every launch. The loop retains the kernel and its
  /// buffers.
  template <class... Arguments>
  Loop share(_cl_kernel* kernel, NdRange global, NdRange local,
             const Arguments&... arguments) const {
    static_assert((!std::is_same_v<Arguments, Keep> && ...),
                  "The CPU's side needs every argument. Give local memory as local_bytes(size)");
    std::vector<KernelArgument> all;
    all.reserve(sizeof...(arguments));
    (all.emplace_back(arguments), ...);
    return share(kernel, global, local, std::move(all));
  }
  Loop share(_cl_kernel* kernel, NdRange global, NdRange local,
             std::vector<KernelArgument> arguments) const;

  /// If the work repays it, devices open and build in the background from now on. Returns at once.
  void expect(Work work) const;
  Loop loop(std::size_t items, CpuBody cpu, DeviceBody device, LoopOptions options = {}) const;
  /// A loop for the CPU alone, in chunks of `chunk` items, with no statistics.
  void for_each(std::size_t items, std::size_t chunk, const CpuBody& body) const;

  /// Uninitialised, and counted against Options::host_memory while it lives.
  template <Element T>
  SharedArray<T> allocate(std::size_t count) const {
    return {allocate_bytes(count, sizeof(T)), count};
  }
  /// How many more bytes can be allocated before files are used.
  std::size_t host_room() const;
  /// Names a whole read-only mapping of a file, whose pages may be dropped to keep within
  /// Options::host_memory for as long as `owner` lives.
  void paged(const std::shared_ptr<const void>& owner, std::span<const std::byte> mapping) const;

  /// For a program that will exit without destroying the runtime, which waits for drivers. Returns
  /// at once, unless a program is being built that the exit of an earlier run has cut short too.
  void finish_builds() const;

  unsigned workers() const;
  /// So far. What a job takes beside `elapsed` is serial too.
  WorkerTime worker_time() const;
  /// False if it is certain that everything will run on the CPU.
  bool may_use_devices() const;
  /// A size that any device should hold whole. A job cuts a larger broadcast or grain to it.
  std::size_t portion_bytes() const;
  /// Makes the running pass, or else the next, throw Cancelled. Safe in a signal handler.
  void cancel() const noexcept;
  /// Sends a job's message to Options::log.
  void log(Severity severity, std::string_view message) const;

 private:
  template <class R>
  static Array view(detail::Role role, R& data, std::size_t per_item, std::size_t halo) {
    using T = std::ranges::range_value_t<R>;
    return Array(detail::make_array({.role = role,
                                     .data = const_cast<T*>(std::ranges::data(data)),
                                     .elements = std::ranges::size(data),
                                     .element_bytes = sizeof(T),
                                     .per_item = per_item,
                                     .halo = halo,
                                     .real = detail::is_real<T>},
                                    0));
  }
  std::shared_ptr<void> allocate_bytes(std::size_t count, std::size_t element_bytes) const;

  static Array argument(const Array& array) { return array; }
  static Array argument(Keep /*unused*/) {
    return Array(detail::make_array({.role = detail::Role::scalar, .element_bytes = 1}, 0));
  }
  template <class T>
    requires(!std::convertible_to<const T&, Array>)
  static Array argument(const T& value) {
    constexpr bool data = detail::is_view<T> || !Element<T>;
    static_assert(!data, "Give a span or a container a role: runtime.input(data)");
    static_assert(!std::is_pointer_v<T>,
                  "Give a buffer a role: runtime.mirror<T>(buffer, count).input()");
    if constexpr (data) {
      return argument(keep);
    } else {
      return Scalar<T>(value);
    }
  }

  std::shared_ptr<detail::RuntimeState> state_;
  friend struct detail::RuntimeState;
};

}  // namespace coexec
#pragma GCC visibility pop
