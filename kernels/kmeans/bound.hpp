#pragma once

#include <cstdint>

namespace coexec {

/// A distance in steps. Lower bounds round down, upper bounds up, and both saturate.
using Bound = std::uint16_t;
constexpr Bound unbounded = 0xffff;

/// What a pass does with a row's bounds.
enum class BoundUse { none, make, update };

}  // namespace coexec
