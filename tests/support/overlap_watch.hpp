// Finds the uses of a buffer that OpenCL leaves undefined, though most drivers get them right.
#pragma once

#include <CL/cl.h>

#include <span>
#include <string>
#include <vector>

namespace coexec::test {

/// While it lives, it sees two commands that nothing orders, or two arguments of a kernel, that use
/// the same bytes through any buffers, unless both only read. A buffer counts whole, whichever of
/// its bytes a command names, and a kernel is taken to write every argument.
class OverlapWatch {
 public:
  OverlapWatch();
  OverlapWatch(const OverlapWatch&) = delete;
  OverlapWatch& operator=(const OverlapWatch&) = delete;
  ~OverlapWatch();

  std::vector<std::string> overlaps() const;
  /// Pairs of commands on one allocation that could run at once, and kept apart.
  std::size_t near_misses() const;
  /// Sub-buffers that were made before any command had named their buffer.
  std::size_t early_parts() const;
};

/// What the shim tells it.
namespace watched {

struct Command {
  const char* name = nullptr;
  cl_command_queue queue = nullptr;
  std::span<const cl_event> after;
  cl_mem reads = nullptr;
  cl_mem writes = nullptr;
  cl_kernel kernel = nullptr;
};

void made(cl_mem buffer, std::size_t bytes, cl_mem parent = nullptr, std::size_t offset = 0);
void given(cl_kernel kernel, cl_uint index, std::span<const std::byte> value);
void enqueued(const Command& command, cl_event event);
void ended(cl_event event);

}  // namespace watched
}  // namespace coexec::test
