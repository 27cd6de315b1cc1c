// For Loop::check: finds a body's writes outside its chunk's slices. A pass would lose them, or let
// them race with the chunks that they belong to.
#pragma once

#include "runtime/loop/binding.hpp"
#include "runtime/loop/runtime_state.hpp"

namespace coexec::detail {

/// Watches the host's arrays while `run` gives one chunk to the CPU's body, and undoes what it
/// finds.
std::vector<Mismatch> strays_of_cpu(const DeviceBody& body, Range items,
                                    const std::function<void()>& run);

/// Launches the items on copies of the arrays, which have margins. Finds nothing if there is
/// no room for those, or the device fails.
std::vector<Mismatch> strays_of_device(const std::shared_ptr<Binding>& binding, Range items,
                                       RuntimeState& runtime);

}  // namespace coexec::detail
