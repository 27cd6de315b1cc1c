#pragma once

#include "runtime/loop/binding.hpp"
#include "runtime/loop/pass.hpp"

namespace coexec::detail {

/// Runs a device's part of a pass, on its feeding thread: claims chunks, launches them in pieces,
/// and commits the results. It is `late` if it was not ready when the pass was planned.
void feed(const std::shared_ptr<Binding>& binding, Session& session, Pass& pass, std::size_t side,
          bool late);

}  // namespace coexec::detail
