// The policy for each kind of split.
#pragma once

#include <memory>

#include "runtime/schedule/policy.hpp"

namespace coexec::detail {

std::unique_ptr<Policy> make_policy(Split split);

}  // namespace coexec::detail
