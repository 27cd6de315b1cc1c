// The CPU's part of one split pass. It runs on the thread of the CPU's driver, which may be left
// behind, so it owns all that it uses.
#pragma once

#include "runtime/loop/pass.hpp"
#include "runtime/share/call.hpp"
#include "runtime/share/host_copy.hpp"
#include "runtime/share/split_kernel.hpp"

namespace coexec::detail {

/// For either side: adds what it has done from the span's start until now. Returns its seconds.
double record_span(Pass& pass, Span span);
/// For either side: launches the items, waits and records that. Returns its seconds.
double run_items(Pass& pass, std::size_t side, const Grid& grid, cl_command_queue queue,
                 cl_kernel kernel, Range items);

struct CpuPart {
  /// Posts it to the driver's thread. If that gets to it too late, it does nothing.
  static void start(const std::shared_ptr<CpuPart>& part, Device& driver);

  std::shared_ptr<Pass> pass;
  std::shared_ptr<SplitKernel> kernel;
  Grid grid;
  /// With no buffers, and no Scalar.
  std::vector<KernelArgument> arguments;
  std::shared_ptr<std::vector<HostCopy>> copies;
  std::vector<std::vector<std::size_t>> given_as;  ///< The arguments of each copy.
  bool one_launch = false;                         ///< Nobody will take from its range.
  bool may_compile = false;  ///< PoCL does, at the first launch with a local size.

  // To be read once it has `ended`.
  Range done;  ///< Empty unless the copies have all of its results.
  std::string refusal;
  std::atomic<bool> ended = false;
};

}  // namespace coexec::detail
