// The OpenCL 1.2 API (and SVM from 2.0), with owning handles and errors as exceptions.
#pragma once

#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>

#include <coexec/types.hpp>

namespace coexec::detail {

template <class Raw, cl_int (*release)(Raw)>
struct Release {
  void operator()(Raw handle) const { release(handle); }
};
template <class Raw, cl_int (*release)(Raw)>
using Handle = std::unique_ptr<std::remove_pointer_t<Raw>, Release<Raw, release>>;

using Context = Handle<cl_context, clReleaseContext>;
using Queue = Handle<cl_command_queue, clReleaseCommandQueue>;
using Program = Handle<cl_program, clReleaseProgram>;
using Kernel = Handle<cl_kernel, clReleaseKernel>;
using Buffer = Handle<cl_mem, clReleaseMemObject>;
using Event = Handle<cl_event, clReleaseEvent>;

/// The device has failed, through no fault of the loop that met it.
class DriverError : public Error {
 public:
  using Error::Error;
};

/// Throws unless `status` is success: Unfit if the call was a wrong one, and otherwise DriverError.
/// `doing` completes "failed while ...".
void check(cl_int status, const char* doing);

/// Calls a function that returns a handle and reports through its last argument.
template <class Owner, class Function, class... Arguments>
Owner create(const char* doing, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owner handle(function(arguments..., &status));
  check(status, doing);
  return handle;
}

/// Enqueues a command after `after`, which may be null, and returns its event. That may be the only
/// sign of its failure, even if it blocks: ROCm goes on with the commands that follow.
template <class Function, class... Arguments>
[[nodiscard]] Event enqueue(const char* doing, cl_event after, Function function,
                            Arguments... arguments) {
  cl_event event = nullptr;
  check(
      function(arguments..., after != nullptr ? 1 : 0, after != nullptr ? &after : nullptr, &event),
      doing);
  return Event(event);
}

/// Errors often arrive here, long after the call that caused them.
void wait_for(const Event& event);
/// The same, for one that has probably ended.
void confirm(const Event& event);

/// Waits for all of a queue, as a program of its own would. On part of a CPU, Intel's driver spins
/// in a wait for an event, and not in this. It does not tell of every failure.
inline void drain(cl_command_queue queue) { check(clFinish(queue), "running"); }

/// Another handle to it.
Event share(const Event& event);
Buffer share(cl_mem buffer);

/// Commands that have been enqueued, and are not yet known to have succeeded.
class Commands {
 public:
  /// `part` is a sub-buffer that was made for it.
  void add(Event event, Buffer part = {}) {
    pending_.emplace_back(std::move(event), std::move(part));
  }
  bool empty() const { return pending_.empty(); }
  /// A handle to the last one, or null.
  Event last() const { return pending_.empty() ? Event() : share(pending_.back().first); }
  /// Waits for them all, and throws DriverError if any has failed.
  void confirm();

 private:
  std::vector<std::pair<Event, Buffer>> pending_;
};

/// One of the clGet*Info functions, for a value of fixed size.
template <class T, class Function, class... Arguments>
T query(Function function, Arguments... arguments) {
  T value{};
  check(function(arguments..., sizeof(T), &value, nullptr), "answering a query");
  return value;
}

template <class Function, class... Arguments>
std::string query_text(Function function, Arguments... arguments) {
  std::size_t size = 0;
  check(function(arguments..., 0, nullptr, &size), "answering a query");
  std::string text(size, '\0');
  check(function(arguments..., size, text.data(), nullptr), "answering a query");
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text.erase(0, text.find_first_not_of(' '));
}

}  // namespace coexec::detail
