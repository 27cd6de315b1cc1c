// Finds whether a kernel uses any of some names. Where the text leaves doubt, the compiler decides:
// each name is made to stand for one that does not exist, and the program is built without the
// functions that the kernel never calls.
#pragma once

#include "runtime/opencl/kernel_source.hpp"
#include "runtime/opencl/programs.hpp"

namespace coexec::detail {

/// The kernel uses the name that is its message.
class Banned : public Unfit {
 public:
  using Unfit::Unfit;
};

using Names = std::vector<std::string>;

/// One that the kernel plainly calls.
std::optional<std::string> plain_call(const KernelSource& source, const Names& names);

/// Builds `prelude` and the source. Throws Banned, or Unfit if it fails for another reason. The
/// prelude may allow some uses of a name, by overloads that it calls coexec_banned_NAME.
cl_program build_without(const Names& names, const KernelSource& source, const std::string& prelude,
                         const std::string& options, Programs& programs);

/// One that the kernel uses. It builds only if it must.
std::optional<std::string> find_use(const KernelSource& source, const Names& names,
                                    Programs& programs);

}  // namespace coexec::detail
