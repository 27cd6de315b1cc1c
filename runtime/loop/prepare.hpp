#pragma once

#include "runtime/loop/binding.hpp"

namespace coexec::detail {

/// Builds the kernel, finds room for what cannot be streamed, and launches once on no items, since
/// drivers leave work for the first launch. Leaves the binding ready or unfit.
void prepare(const std::shared_ptr<Binding>& binding, Session& session);

}  // namespace coexec::detail
