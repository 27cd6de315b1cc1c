// What a program that scores is built for, and how each scorer is laid out on a device.
#pragma once

#include <cmath>

#include <coexec/rows.hpp>

#include "kernels/common/parameters.hpp"
#include "kernels/scorers/gpu/tiles.hpp"

namespace coexec {

/// The values of SCORER in operands.cl.
enum class ScorerKind { lanes, tiled, tensor, clblast };

inline bool is_filter(ScorerKind kind) { return kind >= ScorerKind::tensor; }
const char* name_of(ScorerKind kind);

struct ProgramShape {
  bool doubles = false;
  std::size_t dims = 0;
  std::size_t base_rows = 0;  ///< The most in a launch.
  Kernel kernel = Kernel::automatic;
  bool best_two = false;  ///< Whether that is all that the job keeps of a row's scores.
  std::string overrides = tile_overrides();  ///< Read on the caller's thread.
  /// The job's own build options, given the bytes of local memory that the scorer leaves it.
  std::function<std::string(const DeviceInfo&, std::size_t spare_bytes)> job_options;

  /// `device` is from trusted().
  Tuning tuning(const DeviceInfo& device, ScorerKind kind) const;
  Tiles tiles(const DeviceInfo& device) const {
    return tiles_for(device, dims, base_rows, best_two, overrides);
  }
};

template <template <Real> class AnyRows, Real T>
ProgramShape shape_of(AnyRows<T> rows, std::size_t base_rows, Kernel kernel = Kernel::automatic) {
  return {.doubles = std::same_as<T, double>,
          .dims = rows.dims,
          .base_rows = base_rows,
          .kernel = kernel};
}

/// Whether a device has the work-groups and the local memory for any scorer but `lanes`.
bool runs_groups(const DeviceInfo& device);

/// Whether a device that flushes denormals must take care over these base rows: see distance.cl.
template <Real T>
bool may_underflow(std::span<const T> values) {
  if constexpr (std::same_as<T, double>) return false;
  // With no early way out, so that it vectorises.
  int found = 0;
  for (const T x : values)
    found |= static_cast<int>(x != 0) & static_cast<int>(std::abs(x) < T(0x1p-39));
  return found != 0;
}

}  // namespace coexec
