// Corrects a plan within its pass: a side that runs dry takes what it would finish sooner than the
// owner.
#pragma once

#include "runtime/schedule/planner.hpp"

namespace coexec::detail {

/// Whether `passes` over these chunks would save the CPU more than it loses while they move.
bool repays_moving(const SideModel& device, const SideModel& cpu, Range chunks, double passes);

/// The most chunks from the open end of `left`, the victim's range, that are worth taking.
std::size_t worth_stealing(std::span<const SideModel> sides, std::size_t side, std::size_t victim,
                           Range left, double now, double passes);

}  // namespace coexec::detail
