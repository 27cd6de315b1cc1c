// One pass of a shared kernel on both sides.
//
//   the device   fetch | its groups, in the caller's buffers    | merge
//   the CPU            | copy | its groups, in copies | compare |
//
// Until the merge, the caller's buffers have only what the device wrote. So whatever goes wrong
// with the CPU's part, the device can run those groups too, and the result is that of a plain
// launch.
#pragma once

#include "runtime/schedule/ledger.hpp"
#include "runtime/schedule/policy.hpp"
#include "runtime/share/operands.hpp"
#include "runtime/share/sides.hpp"
#include "runtime/share/split_kernel.hpp"

namespace coexec::detail {

class Rehearsals;

/// A call that is ready to be split.
struct SplitJob {
  const Call& call;
  Operands operands;
  std::shared_ptr<SplitKernel> on_device;
  std::shared_ptr<SplitKernel> on_cpu;
  Rehearsals* rehearsals = nullptr;
};

struct SplitResult {
  PassStats stats;
  /// Unless the CPU's part was thrown away.
  std::optional<Ledger::SplitPass> times;
  std::string refusal;  ///< Why the CPU's driver would not run this call.
  std::string hazard;   ///< Why the kernel should never be split again.
};

/// The caller holds Sides::splitting. Throws Unfit, having changed nothing, if the call turns out
/// not to suit a side. With a `fixed` policy, no side takes from the other. A pass that
/// `may_compile` gets the time for that.
SplitResult run_split(Sides& sides, const SplitJob& job, Range items, Policy& policy, bool fixed,
                      bool may_compile = false);

}  // namespace coexec::detail
