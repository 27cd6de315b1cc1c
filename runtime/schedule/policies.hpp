// The policy for each kind of split.
#pragma once

#include <memory>

#include "runtime/schedule/policy.hpp"

namespace coexec::detail {

std::unique_ptr<Policy> make_policy(Split split);
/// For a loop that keeps to the device of this side.
std::unique_ptr<Policy> make_pinned_policy(std::size_t side);

}  // namespace coexec::detail
