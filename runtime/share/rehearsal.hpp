// Before the CPU's results are trusted, both sides run the same sample of work-groups. That finds
// what no reading of the source would: a driver that compiles the kernel wrongly, as PoCL 3.1 does
// some with barriers in loops, a kernel that counts on a GPU's habits, or a role that is untrue.
#pragma once

#include "runtime/opencl/kernel_source.hpp"
#include "runtime/share/split_pass.hpp"

namespace coexec::detail {

/// When a build is rehearsed, with one local size. A sample that changes nothing shows little, so
/// another is then tried in a later pass.
class Rehearsals {
 public:
  /// Before each split pass. Leaves the buffers as they were. Returns how the sides disagree, if
  /// they do, and throws Unfit as run_split does. The caller holds Sides::splitting.
  std::string before_pass(Sides& sides, const SplitJob& job, const KernelSource& source);
  /// Loop::check has made a comparison of its own.
  void waive() { convinced_ = true; }

 private:
  std::string rehearse(Sides& sides, const SplitJob& job, const KernelSource& source,
                       std::size_t sixteenth);

  std::size_t passes_ = 0;
  bool convinced_ = false;
};

}  // namespace coexec::detail
