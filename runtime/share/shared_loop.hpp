// The Loop that Runtime::share gives: one call of a shared kernel, in step with the caller's queue.
#pragma once

#include "runtime/loop/loop_base.hpp"
#include "runtime/loop/runtime_state.hpp"

namespace coexec::detail {

std::shared_ptr<LoopBase> share_kernel(const std::shared_ptr<RuntimeState>& runtime,
                                       cl_kernel kernel, NdRange global, NdRange local,
                                       std::vector<KernelArgument> arguments);

}  // namespace coexec::detail
