// The distinct buffers among a call's arguments.
#pragma once

#include "runtime/share/call.hpp"

namespace coexec::detail {

struct Operand {
  Buffer buffer;  ///< The caller's, or one that is an SVM allocation.
  std::size_t bytes = 0;
  std::vector<std::size_t> arguments;  ///< That it is given as.
  cl_mem_flags flags = 0;
  std::shared_ptr<ArrayState> role;
  /// Where its bytes are: in a parent buffer, or if that is null, among the host's addresses.
  cl_mem within = nullptr;
  Range extent;
};
using Operands = std::vector<Operand>;

/// Throws Unfit if the host cannot copy one, or one exceeds `largest_buffer`.
Operands operands_of(const Call& call, const Device& device, std::size_t largest_buffer);

/// A hopeful forecast of what a split pass spends on copying and comparing them.
double copying_seconds(const Operands& operands);

}  // namespace coexec::detail
