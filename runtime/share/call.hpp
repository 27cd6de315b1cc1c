// A launch as the caller asked for it: its ranges, and its arguments, whose buffers it retains.
#pragma once

#include "runtime/loop/mirrors.hpp"
#include "runtime/share/grid.hpp"

namespace coexec::detail {

class Call {
 public:
  Call(const RuntimeState& runtime, Grid grid, std::vector<KernelArgument> arguments);

  const Grid& grid() const { return grid_; }
  std::span<const KernelArgument> arguments() const { return arguments_; }
  void set(std::size_t index, KernelArgument argument);
  /// A copy that no later change to an argument or a Scalar reaches.
  Call snapshot() const;

  /// The roles among its arguments.
  Mirrors mirrors() const;
  bool holds_mirrors() const;
  /// Before a pass, which starts from the homes and leaves them complete even if they are held.
  void take_mirrors() const;
  /// Sets all the arguments of a kernel of the caller's context.
  void give_to(cl_kernel kernel) const;

 private:
  /// Checks it, and returns its buffer if it has one.
  Buffer retain(std::size_t index, const KernelArgument& argument) const;

  const RuntimeState* runtime_;
  Grid grid_;
  std::vector<KernelArgument> arguments_;
  std::vector<Buffer> retained_;
};

inline bool is_role(const KernelArgument& argument) {
  return argument.array && argument.array->mirror();
}

inline bool is_memory(const KernelArgument& argument) {
  return argument.kind == KernelArgument::Kind::buffer ||
         argument.kind == KernelArgument::Kind::svm || is_role(argument);
}

/// The caller's buffer behind a role.
cl_mem home_of(const ArrayState& role);

/// The same argument, with a Scalar's present value in its place.
KernelArgument frozen(const KernelArgument& argument);

/// Throws Unfit, with the argument's number, if the kernel does not take it.
void set_kernel_argument(cl_kernel kernel, std::size_t index, const KernelArgument& argument);

}  // namespace coexec::detail
