#pragma once

#include <coexec/runtime.hpp>

#include "runtime/loop/binding.hpp"

namespace coexec::detail {

/// Builds the kernel, finds room for what cannot be streamed, and launches once on no items, since
/// drivers leave work for the first launch. Leaves the binding ready or unfit.
void prepare(const std::shared_ptr<Binding>& binding, Session& session);

/// Opens the device, and builds in the background the programs that the work's loops will want.
void prepare_ahead(const std::shared_ptr<Device>& device, const Work& work);

}  // namespace coexec::detail
