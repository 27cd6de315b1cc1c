#include "tests/support/opencl_shim.hpp"

#include <CL/cl.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <string>

#include "tests/support/environment.hpp"

namespace coexec::test {
namespace {

struct State {
  std::atomic<bool> gpu;
  std::atomic<bool> modest;
  std::atomic<Fault::Kind> kind;
  std::atomic<std::size_t> position;
  std::atomic<std::size_t> calls;
  std::atomic<const char*> struck;
  std::atomic<const char*> from;
  std::atomic<const char*> to;
  std::atomic<unsigned> releases;
  std::atomic<std::size_t> listings;
  std::atomic<std::size_t> compilations;
  std::atomic<std::size_t> bytes;
  std::atomic<std::size_t> peak_bytes;
  std::mutex hook_mutex;
  std::pair<Hook::Before, std::function<void()>> hook;
} state;

void run_hook(Hook::Before call) {
  std::unique_lock lock(state.hook_mutex);
  const auto [hooked, action] = state.hook;
  lock.unlock();
  if (action && hooked == call) action();
}

/// Whether this call is to fail. One that is to hang does so here, and then goes ahead.
bool fails(const char* name) {
  // A thread that hung has been left behind, and is no part of the next fault's run.
  thread_local bool left_behind = false;
  if (left_behind) return false;
  const unsigned releases = state.releases;
  if (state.calls++ != state.position || state.kind == Fault::Kind::none) return false;
  state.struck = name;
  if (state.kind == Fault::Kind::error) return true;
  state.releases.wait(releases);
  left_behind = true;
  return false;
}

template <class Handle>
Handle no_handle(cl_int* status) {
  if (status != nullptr) *status = CL_OUT_OF_RESOURCES;
  return nullptr;
}

void hide_features(cl_device_info what, std::size_t size, void* value) {
  const auto clear = [value](cl_bitfield bits) { *static_cast<cl_bitfield*>(value) &= ~bits; };
  if (what == CL_DEVICE_SINGLE_FP_CONFIG) clear(CL_FP_DENORM);
  if (what == CL_DEVICE_SVM_CAPABILITIES) clear(CL_DEVICE_SVM_FINE_GRAIN_BUFFER);
  if (what != CL_DEVICE_EXTENSIONS) return;
  std::replace(static_cast<char*>(value), static_cast<char*>(value) + size, '6', '_');
}

}  // namespace

ModestGpu::ModestGpu() { state.gpu = state.modest = true; }
ModestGpu::~ModestGpu() { state.gpu = state.modest = false; }
PretendGpu::PretendGpu() { state.gpu = true; }
PretendGpu::~PretendGpu() { state.gpu = false; }

Sabotage::Sabotage(const char* from, const char* to) {
  state.to = to;
  state.from = from;
}
Sabotage::~Sabotage() { state.from = nullptr; }

Hook::Hook(Before call, std::function<void()> action) {
  const std::lock_guard lock(state.hook_mutex);
  state.hook = {call, std::move(action)};
}

Hook::~Hook() {
  const std::lock_guard lock(state.hook_mutex);
  state.hook.second = nullptr;
}

Fault::Fault(Kind kind, std::size_t position) {
  state.calls = state.listings = state.compilations = state.peak_bytes = 0;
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
// NOLINTEND(readability-convert-member-functions-to-static)

void fail_throughout(const Options& options, const std::function<void(const Options&)>& job) {
  const Fault meter;
  job(options);
  // Launches are sized by the clock, so another run may make a few calls fewer.
  const std::size_t calls = meter.calls() * 9 / 10;
  ASSERT_GT(calls, 10);
  for (std::size_t position = 0; position < calls; position += calls / 10 + 1) {
    const Fault fault(Fault::Kind::error, position);
    Log log;
    job(log.listen(options));
    ASSERT_NE(fault.struck(), nullptr) << "call " << position << " was never made";
    EXPECT_EQ(log.warnings.size(), 1) << fault.struck() << " at " << position;
  }
}

}  // namespace coexec::test

using coexec::test::fails;
using coexec::test::no_handle;
using coexec::test::state;

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
#define REAL(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))
#define COMMAND(name, parameters, arguments) \
  cl_int name parameters { return fails(#name) ? CL_OUT_OF_RESOURCES : REAL(name) arguments; }
#define MAKER(Handle, name, parameters, arguments) \
  Handle name parameters { return fails(#name) ? no_handle<Handle>(status) : REAL(name) arguments; }
#define EVENTS cl_uint n, const cl_event *waits, cl_event *event
#define PASS_EVENTS n, waits, event

extern "C" {

MAKER(cl_context, clCreateContext,
      (const cl_context_properties* p, cl_uint n, const cl_device_id* d,
       void (*notify)(const char*, const void*, size_t, void*), void* data, cl_int* status),
      (p, n, d, notify, data, status))
MAKER(cl_command_queue, clCreateCommandQueue,
      (cl_context c, cl_device_id d, cl_command_queue_properties p, cl_int* status),
      (c, d, p, status))
MAKER(cl_mem, clCreateSubBuffer,
      (cl_mem b, cl_mem_flags f, cl_buffer_create_type t, const void* region, cl_int* status),
      (b, f, t, region, status))
MAKER(cl_kernel, clCreateKernel, (cl_program p, const char* name, cl_int* status),
      (p, name, status))
MAKER(void*, clEnqueueMapBuffer,
      (cl_command_queue q, cl_mem b, cl_bool block, cl_map_flags f, size_t at, size_t size, EVENTS,
       cl_int* status),
      (q, b, block, f, at, size, PASS_EVENTS, status))

COMMAND(clEnqueueNDRangeKernel,
        (cl_command_queue q, cl_kernel k, cl_uint dims, const size_t* offset, const size_t* all,
         const size_t* group, EVENTS),
        (q, k, dims, offset, all, group, PASS_EVENTS))
COMMAND(clEnqueueReadBuffer,
        (cl_command_queue q, cl_mem b, cl_bool block, size_t at, size_t size, void* to, EVENTS),
        (q, b, block, at, size, to, PASS_EVENTS))
COMMAND(clEnqueueCopyBuffer,
        (cl_command_queue q, cl_mem a, cl_mem b, size_t from, size_t to, size_t size, EVENTS),
        (q, a, b, from, to, size, PASS_EVENTS))
COMMAND(clEnqueueFillBuffer,
        (cl_command_queue q, cl_mem b, const void* p, size_t step, size_t at, size_t size, EVENTS),
        (q, b, p, step, at, size, PASS_EVENTS))
COMMAND(clEnqueueBarrierWithWaitList, (cl_command_queue q, EVENTS), (q, PASS_EVENTS))
COMMAND(clWaitForEvents, (cl_uint n, const cl_event* events), (n, events))
COMMAND(clFlush, (cl_command_queue q), (q))

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool block, size_t at,
                            size_t size, const void* from, EVENTS) {
  if (fails("clEnqueueWriteBuffer")) return CL_OUT_OF_RESOURCES;
  if (size >= 1 << 20) coexec::test::run_hook(coexec::test::Hook::Before::large_upload);
  return REAL(clEnqueueWriteBuffer)(queue, buffer, block, at, size, from, PASS_EVENTS);
}

// It takes effect even when it fails: nobody could free a buffer that stayed mapped.
cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem buffer, void* mapped, EVENTS) {
  const bool failing = fails("clEnqueueUnmapMemObject");
  const cl_int status = REAL(clEnqueueUnmapMemObject)(queue, buffer, mapped, PASS_EVENTS);
  return failing ? CL_OUT_OF_RESOURCES : status;
}

void* clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
  if (fails("clSVMAlloc") || state.modest) return nullptr;
  return REAL(clSVMAlloc)(context, flags, size, alignment);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                      cl_int* status) {
  if (fails("clCreateBuffer")) return no_handle<cl_mem>(status);
  cl_mem buffer = REAL(clCreateBuffer)(context, flags, size, host, status);
  if (buffer == nullptr || (flags & CL_MEM_ALLOC_HOST_PTR) != 0) return buffer;
  state.peak_bytes = std::max<std::size_t>(state.peak_bytes, state.bytes += size);
  const auto freed = [](cl_mem /*buffer*/, void* bytes) {
    state.bytes -= reinterpret_cast<std::size_t>(bytes);
  };
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  clSetMemObjectDestructorCallback(buffer, freed, reinterpret_cast<void*>(size));
  return buffer;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                     const size_t* lengths, cl_int* status) {
  if (fails("clCreateProgramWithSource")) return no_handle<cl_program>(status);
  ++state.compilations;
  if (!state.modest && state.from == nullptr)
    return REAL(clCreateProgramWithSource)(context, count, texts, lengths, status);
  std::string source = texts[0];
  if (state.modest) source.insert(0, "#define double no_doubles\n#define atom_add no_atomics64\n");
  if (const char* from = state.from) source.replace(source.find(from), std::strlen(from), state.to);
  const char* text = source.c_str();
  return REAL(clCreateProgramWithSource)(context, 1, &text, nullptr, status);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices,
                      const char* options, void (*notify)(cl_program, void*), void* data) {
  if (fails("clBuildProgram")) return CL_BUILD_PROGRAM_FAILURE;
  coexec::test::run_hook(coexec::test::Hook::Before::build);
  std::string all = options + std::string(state.modest ? " -cl-denorms-are-zero" : "");
  // PoCL takes ten times as long to optimise a GPU's kernels as to build them.
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (state.gpu && std::getenv("COEXEC_TEST_DEVICE") == nullptr) all += " -cl-opt-disable";
  return REAL(clBuildProgram)(program, count, devices, all.c_str(), notify, data);
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  ++state.listings;
  return REAL(clGetPlatformIDs)(room, platforms, count);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void* value,
                       size_t* needed) {
  const cl_int status = REAL(clGetDeviceInfo)(device, what, size, value, needed);
  if (status != CL_SUCCESS || value == nullptr) return status;
  if (state.gpu && what == CL_DEVICE_TYPE)
    *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  if (state.modest) coexec::test::hide_features(what, size, value);
  return status;
}

}  // extern "C"
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
