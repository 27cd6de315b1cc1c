// Refuses a loop that could not work, saying why.
#pragma once

#include "runtime/loop/runtime_state.hpp"

#include <coexec/runtime.hpp>

namespace coexec::detail {

inline bool has_body(const DeviceBody& body) {
  return body.enqueue || !body.source.empty() || body.built != nullptr;
}

/// Keeps the caller's kernel alive with it, and takes the group that the kernel requires.
std::shared_ptr<const DeviceBody> validated(DeviceBody body, const RuntimeState& runtime);

/// With every array of the loop, once, in `arrays`.
LoopOptions validated(LoopOptions options, std::size_t items, const DeviceBody& body,
                      const RuntimeState& runtime);

}  // namespace coexec::detail
