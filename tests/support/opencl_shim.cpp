#include "tests/support/opencl_shim.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "tests/support/environment.hpp"
#include "tests/support/overlap_watch.hpp"
#include "tests/support/real_opencl.hpp"

namespace coexec::test {
namespace {

struct State {
  std::atomic<Fault::Kind> kind;
  std::atomic<std::size_t> position;
  std::atomic<std::size_t> calls;
  std::atomic<const char*> struck;
  std::atomic<unsigned> releases;
  std::atomic<std::size_t> listings;
  std::atomic<std::size_t> compilations;
  std::atomic<std::size_t> bytes;
  std::atomic<std::size_t> peak_bytes;
  std::atomic<std::size_t> hidden_bytes;
  std::atomic<std::size_t> written;
  std::atomic<std::size_t> read;
  std::atomic<std::size_t> launches;
  std::atomic<std::size_t> waits;
  std::atomic<cl_event>
      failed;        ///< Retained until the next Fault, so that no other has its address.
  std::mutex mutex;  ///< For what follows.
  std::pair<Hook::Before, std::function<void()>> hook;
  std::multimap<cl_device_id, cl_context> idle_contexts;
  std::map<cl_context, cl_device_id> lent_contexts;
};
// A thread that has been left behind may outlive the program's statics.
State& state = *new State();
const std::thread::id test_thread = std::this_thread::get_id();

void run_hook(Hook::Before call) {
  std::unique_lock lock(state.mutex);
  const auto [hooked, action] = state.hook;
  lock.unlock();
  if (action && hooked == call) action();
}

/// Whether this call is to fail. One that is to hang does so here, and then goes ahead.
bool fails(const char* name, bool command = false) {
  // A thread that hung has been left behind, and is no part of the next fault's run.
  thread_local bool left_behind = false;
  if (left_behind || (state.kind == Fault::Kind::silent && !command)) return false;
  const unsigned releases = state.releases;
  if (state.calls++ != state.position || state.kind == Fault::Kind::none) return false;
  state.struck = name;
  if (state.kind != Fault::Kind::hang) return true;
  state.releases.wait(releases);
  left_behind = true;
  return false;
}

template <class Handle>
Handle no_handle(cl_int* status) {
  if (status != nullptr) *status = CL_OUT_OF_RESOURCES;
  return nullptr;
}

/// `enqueue` is given where to put its event. Unless it is `needed`, a command that fails does not
/// run.
template <class Enqueue>
cl_int submit(const watched::Command& command, cl_event* event, Enqueue enqueue,
              bool needed = false) {
  const bool failing = fails(command.name, true);
  const bool loud = failing && state.kind != Fault::Kind::silent;
  if (loud && !needed) return CL_OUT_OF_RESOURCES;
  cl_event own = nullptr;
  const cl_int status = failing && !needed
                            ? clEnqueueMarkerWithWaitList(command.queue, command.after.size(),
                                                          command.after.data(), &own)
                            : enqueue(&own);
  if (status != CL_SUCCESS) return status;
  watched::enqueued(command, own);
  if (failing && !loud && clRetainEvent(own) == CL_SUCCESS) state.failed = own;
  if (event != nullptr && !loud) *event = own;
  if (event == nullptr || loud) clReleaseEvent(own);
  return loud ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
}

/// PoCL 5.0 can miscount the users of a compiled kernel that runs twice at once, and then aborts.
/// So on a CPU, while there are two devices, each kernel ends before the next is enqueued.
cl_int take_turns(cl_command_queue queue, const std::function<cl_int()>& enqueue) {
  static std::mutex turn;
  std::unique_lock lock(state.mutex);
  cl_device_type type = 0;
  if (state.lent_contexts.size() > 1) {
    REAL(clGetDeviceInfo)
    (state.lent_contexts.begin()->second, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
  }
  lock.unlock();
  if (type != CL_DEVICE_TYPE_CPU) return enqueue();
  const std::lock_guard alone(turn);
  const cl_int status = enqueue();
  clFinish(queue);
  return status;
}

// In the text and not by macros, which would reach into the driver's own header.
std::string rewritten(std::string source, Driver driver) {
  if (driver.modest)
    driver.rewrites.insert(driver.rewrites.end(), {{"double", "absent"}, {"atom_add(", "absent("}});
  for (const auto& [from, to] : driver.rewrites) {
    for (std::size_t at = 0; (at = source.find(from, at)) != std::string::npos; at += to.size())
      source.replace(at, from.size(), to);
  }
  return source;
}

}  // namespace

Hook::Hook(Before call, std::function<void()> action) {
  const std::lock_guard lock(state.mutex);
  state.hook = {call, std::move(action)};
}

Hook::~Hook() {
  const std::lock_guard lock(state.mutex);
  state.hook.second = nullptr;
}

Fault::Fault(Kind kind, std::size_t position) {
  state.calls = state.listings = state.compilations = state.peak_bytes = state.hidden_bytes = 0;
  if (cl_event earlier = state.failed.exchange(nullptr)) clReleaseEvent(earlier);
  take_traffic();
  state.struck = nullptr;
  state.position = position;
  state.kind = kind;
}

Fault::~Fault() {
  state.kind = Kind::none;
  ++state.releases;
  state.releases.notify_all();
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): they mean nothing without a Fault.
std::size_t Fault::calls() const { return state.calls; }
const char* Fault::struck() const { return state.struck; }
std::size_t Fault::listings() const { return state.listings; }
std::size_t Fault::compilations() const { return state.compilations; }
std::size_t Fault::peak_bytes() const { return state.peak_bytes; }
std::size_t Fault::hidden_bytes() const { return state.hidden_bytes; }
Traffic Fault::take_traffic() const {
  return {state.written.exchange(0), state.read.exchange(0), state.launches.exchange(0),
          state.waits.exchange(0)};
}
// NOLINTEND(readability-convert-member-functions-to-static)

void fail_throughout(const Options& options, const std::function<void(const Options&)>& job,
                     Fault::Kind kind) {
  const bool cached = options.program_cache != "";
  if (cached) job(options);
  const Fault meter(kind, SIZE_MAX);
  job(options);
  // Launches are sized by the clock, so another run may make a few calls fewer.
  const std::size_t calls = meter.calls() * 9 / 10;
  ASSERT_GT(calls, 10);
  for (std::size_t position = 0; position < calls; position += calls / 10 + 1) {
    const Fault fault(kind, position);
    Log log;
    job(log.listen(options));
    ASSERT_NE(fault.struck(), nullptr) << "call " << position << " was never made";
    // A cached program that does not load is simply built again.
    const bool harmless = cached && fault.struck() == std::string("clBuildProgram");
    EXPECT_EQ(log.warnings.size(), harmless ? 0 : 1) << fault.struck() << " at " << position;
  }
}

}  // namespace coexec::test

using namespace coexec::test;

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
#define EVENTS cl_uint n, const cl_event *waits, cl_event *event
/// The arguments after the first two are those of a watched::Command.
#define SUBMIT(name, arguments, ...)                     \
  submit({#name, queue, {waits, n}, __VA_ARGS__}, event, \
         [&](cl_event* own) { return REAL(name) arguments; })

extern "C" {

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices,
                           void (*notify)(const char*, const void*, size_t, void*), void* data,
                           cl_int* status) {
  if (fails("clCreateContext")) return no_handle<cl_context>(status);
  const auto make = [&] {
    return REAL(clCreateContext)(properties, count, devices, notify, data, status);
  };
  if (std::this_thread::get_id() == test_thread) return make();
  std::unique_lock lock(state.mutex);
  const auto idle = state.idle_contexts.extract(devices[0]);
  lock.unlock();
  if (idle && status != nullptr) *status = CL_SUCCESS;
  cl_context context = idle ? idle.mapped() : make();
  lock.lock();
  if (context != nullptr) state.lent_contexts[context] = devices[0];
  return context;
}

cl_int clReleaseContext(cl_context context) {
  std::unique_lock lock(state.mutex);
  if (const auto lent = state.lent_contexts.extract(context)) {
    state.idle_contexts.emplace(lent.mapped(), context);
    return CL_SUCCESS;
  }
  lock.unlock();
  return REAL(clReleaseContext)(context);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* status) {
  if (fails("clCreateCommandQueue")) return no_handle<cl_command_queue>(status);
  return REAL(clCreateCommandQueue)(context, device, properties, status);
}

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
  if (fails("clCreateKernel")) return no_handle<cl_kernel>(status);
  return REAL(clCreateKernel)(program, name, status);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  watched::given(kernel, index,
                 {static_cast<const std::byte*>(value), value != nullptr ? size : 0});
  return REAL(clSetKernelArg)(kernel, index, size, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dims,
                              const size_t* offset, const size_t* all, const size_t* group,
                              EVENTS) {
  ++state.launches;
  run_hook(Hook::Before::launch);
  const watched::Command command{"clEnqueueNDRangeKernel", queue, {waits, n}, {}, {}, kernel};
  return submit(command, event, [&](cl_event* own) {
    return take_turns(queue, [&] {
      return REAL(clEnqueueNDRangeKernel)(queue, kernel, dims, offset, all, group, n, waits, own);
    });
  });
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool block, size_t at,
                           size_t size, void* to, EVENTS) {
  state.read += size;
  state.waits += block;
  return SUBMIT(clEnqueueReadBuffer, (queue, buffer, block, at, size, to, n, waits, own), buffer);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool block, size_t at,
                            size_t size, const void* from, EVENTS) {
  state.written += size;
  state.waits += block;
  if (size >= 1 << 20) run_hook(Hook::Before::large_upload);
  return SUBMIT(clEnqueueWriteBuffer, (queue, buffer, block, at, size, from, n, waits, own),
                nullptr, buffer);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem a, cl_mem b, size_t from, size_t to,
                           size_t size, EVENTS) {
  return SUBMIT(clEnqueueCopyBuffer, (queue, a, b, from, to, size, n, waits, own), a, b);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void* pattern, size_t step,
                           size_t at, size_t size, EVENTS) {
  return SUBMIT(clEnqueueFillBuffer, (queue, buffer, pattern, step, at, size, n, waits, own),
                nullptr, buffer);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, EVENTS) {
  return SUBMIT(clEnqueueBarrierWithWaitList, (queue, n, waits, own), nullptr);
}

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool block, cl_map_flags flags,
                         size_t at, size_t size, EVENTS, cl_int* status) {
  void* mapped = nullptr;
  const auto map = [&](cl_event* own) {
    mapped = REAL(clEnqueueMapBuffer)(queue, buffer, block, flags, at, size, n, waits, own, status);
    return *status;
  };
  *status = submit(
      {"clEnqueueMapBuffer", queue, {waits, n}, buffer, flags != CL_MAP_READ ? buffer : nullptr},
      event, map);
  return mapped;
}

// It takes effect even when it fails: nobody could free a buffer that stayed mapped.
cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem buffer, void* mapped, EVENTS) {
  const auto unmap = [&](cl_event* own) {
    return REAL(clEnqueueUnmapMemObject)(queue, buffer, mapped, n, waits, own);
  };
  return submit({"clEnqueueUnmapMemObject", queue, {waits, n}, buffer}, event, unmap, true);
}

cl_int clFlush(cl_command_queue queue) {
  return fails("clFlush") ? CL_OUT_OF_RESOURCES : REAL(clFlush)(queue);
}

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
  if (fails("clWaitForEvents")) return CL_OUT_OF_RESOURCES;
  ++state.waits;
  cl_int status = REAL(clWaitForEvents)(count, events);
  for (cl_event event : std::span(events, count)) {
    watched::ended(event);
    if (event == state.failed) status = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  }
  return Pose::current().waits_succeed ? CL_SUCCESS : status;
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t size, void* value,
                      size_t* needed) {
  const cl_int status = REAL(clGetEventInfo)(event, what, size, value, needed);
  auto* progress = static_cast<cl_int*>(value);
  if (what != CL_EVENT_COMMAND_EXECUTION_STATUS || *progress != CL_COMPLETE) return status;
  watched::ended(event);
  if (event == state.failed) *progress = CL_INVALID_OPERATION;
  return status;
}

void* clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
  if (fails("clSVMAlloc") || Pose::current().modest) return nullptr;
  return REAL(clSVMAlloc)(context, flags, size, alignment);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                      cl_int* status) {
  const Driver driver = Pose::current();
  // The runtime does without these, so their failure is no fault.
  const bool input = (flags & CL_MEM_USE_HOST_PTR) != 0 && (flags & CL_MEM_READ_ONLY) != 0;
  if (input ? driver.refuses_inputs : fails("clCreateBuffer")) return no_handle<cl_mem>(status);
  if (input && driver.copies_unaligned && (reinterpret_cast<std::size_t>(host) | size) % 64 != 0)
    state.hidden_bytes += size;
  cl_mem buffer = REAL(clCreateBuffer)(context, flags, size, host, status);
  watched::made(buffer, size);
  if (buffer == nullptr || (flags & CL_MEM_ALLOC_HOST_PTR) != 0) return buffer;
  state.peak_bytes = std::max<std::size_t>(state.peak_bytes, state.bytes += size);
  const auto freed = [](cl_mem /*buffer*/, void* bytes) {
    state.bytes -= reinterpret_cast<std::size_t>(bytes);
  };
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  clSetMemObjectDestructorCallback(buffer, freed, reinterpret_cast<void*>(size));
  return buffer;
}

cl_mem clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                         const void* where, cl_int* status) {
  if (fails("clCreateSubBuffer")) return no_handle<cl_mem>(status);
  cl_mem buffer = REAL(clCreateSubBuffer)(parent, flags, type, where, status);
  const auto* region = static_cast<const cl_buffer_region*>(where);
  watched::made(buffer, region->size, parent, region->origin);
  return buffer;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint /*count*/, const char** texts,
                                     const size_t* /*lengths*/, cl_int* status) {
  if (fails("clCreateProgramWithSource")) return no_handle<cl_program>(status);
  ++state.compilations;
  const std::string source = rewritten(texts[0], Pose::current());
  const char* text = source.c_str();
  return REAL(clCreateProgramWithSource)(context, 1, &text, nullptr, status);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices,
                      const char* options, void (*notify)(cl_program, void*), void* data) {
  if (fails("clBuildProgram")) return CL_BUILD_PROGRAM_FAILURE;
  run_hook(Hook::Before::build);
  const Driver driver = Pose::current();
  std::string all = options + std::string(driver.flushes ? " -cl-denorms-are-zero" : "");
  // A CPU's driver takes ten times as long to optimise a GPU's kernels as to build them.
  cl_device_type type = 0;
  REAL(clGetDeviceInfo)(devices[0], CL_DEVICE_TYPE, sizeof type, &type, nullptr);
  if (driver.type != 0 && type == CL_DEVICE_TYPE_CPU) all += " -cl-opt-disable";
  return REAL(clBuildProgram)(program, count, devices, all.c_str(), notify, data);
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  ++state.listings;
  return REAL(clGetPlatformIDs)(room, platforms, count);
}

}  // extern "C"
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
