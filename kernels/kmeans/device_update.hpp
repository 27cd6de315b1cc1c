// The host's side of update.cl: when a device may move the centroids, and what it reports.
#pragma once

#include "kernels/exact/cluster_sums.hpp"
#include "kernels/scorers/gpu/shape.hpp"

namespace coexec {

/// What a resident device says of its update.
struct UpdateReport {
  static std::size_t words(bool doubles);
  UpdateReport(std::span<const Word> words, bool doubles);

  bool left_to_host;  ///< As it must if a cluster is empty.
  bool any_moved;
  ExactSum movement;
};

/// Whether the sums are within the reach of a device's division.
bool device_can_update(const SumLayout& layout, std::size_t k);

/// The scratch buffers that the check takes, and frees.
constexpr std::size_t update_check_scratch_used = 6;

/// Whether a device's means and movement have the host's bits, for sums that lie on and beside
/// rounding ties, denormals among them. `tuning` is for assign.cl, with an item to a work-item.
bool updates_exactly(const KernelLauncher& launcher, const ProgramShape& shape,
                     const Tuning& tuning, std::size_t first_scratch);

}  // namespace coexec
