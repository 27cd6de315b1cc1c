// The C API's handles, and the one boundary at which exceptions become status codes.
#pragma once

#include <coexec/coexec.h>

#include "runtime/loop/loop_base.hpp"

struct coexec_runtime {
  std::shared_ptr<std::function<void(const char*)>> log;
  coexec::Runtime runtime;
};
struct coexec_array : coexec::Array {};
struct coexec_mirror : coexec::detail::MirrorBase {};
struct coexec_body : coexec::DeviceBody {};
struct coexec_loop {
  void (*begin)(void*, int) = nullptr;
  coexec::PassStats last;
  std::optional<coexec::Array> unnamed;  ///< From unnamed_caches(), if it names no arrays.
  std::size_t changes_seen = 0;
  std::function<std::shared_ptr<coexec::detail::LoopBase>(std::vector<coexec::Array>)> make;
  std::shared_ptr<coexec::detail::LoopBase> loop;
};

namespace coexec::boundary {

inline thread_local std::string last_error;

struct Failure : Error {
  Failure(coexec_status status, const std::string& message) : Error(message), status(status) {}
  coexec_status status;
};

template <class Action>
coexec_status guarded(Action action) noexcept {
  try {
    try {
      action();
      return COEXEC_OK;
    } catch (const std::exception& error) {
      last_error = error.what();
      throw;
    }
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const Cancelled&) {
    return COEXEC_CANCELLED;
  } catch (const std::bad_alloc&) {
    return COEXEC_NO_MEMORY;
  } catch (...) {
    return COEXEC_ERROR;
  }
}

template <class T>
T* given(T* pointer) {
  if (pointer == nullptr) throw Error("a pointer that is required is null");
  return pointer;
}

template <class Handle, class Make>
coexec_status make(Handle** out, Make maker) noexcept {
  return guarded([&] {
    *given(out) = nullptr;
    *out = new Handle{maker()};  // NOLINT(bugprone-unhandled-exception-at-new): guarded() catches.
  });
}

}  // namespace coexec::boundary
