// What makes a kernel unsafe to split. Each reason is a clause about "it".
#pragma once

#include "runtime/opencl/bans.hpp"

namespace coexec::detail {

/// One that is plain from the text, whatever the launch. A GPU runs some work-items in `lockstep`.
std::optional<std::string> plain_hazard(const KernelSource& source, bool lockstep);

/// Whether data of this type has pointers in it. A copy's would lead back to the original.
bool holds_pointers(const KernelSource& source, const Words& type);
/// The same, for any of the kernel's parameters.
bool takes_nested_pointers(const KernelSource& source);

/// What a kernel may not use, if it is to be split.
Names banned_names(const KernelSource& source);
/// And what it may not use if it has no local size, since the driver's choice cannot be known.
const Names& group_names();
std::string why_banned(const std::string& name);

}  // namespace coexec::detail
