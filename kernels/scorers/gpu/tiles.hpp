// The shapes of the tensor scorer's tiles.
#pragma once

#include <coexec/types.hpp>

namespace coexec {

/// The build options of the same names: see tensor.cl, copy.cl and mma.cl.
struct Tiles {
  std::size_t bytes = 0;
  std::size_t group = 0;
  std::size_t span = 0;
  std::size_t columns = 0;  ///< For kernels/kmeans/tile_search.cl.
  std::size_t hold = 0;
  std::size_t stages = 0;
  std::size_t depth = 0;
  std::size_t groups = 0;     ///< Launched for each compute unit.
  std::size_t registers = 0;  ///< The most for a work-item, on NVIDIA's tensor cores.
  std::size_t ptx = 0;
  std::size_t dots = 0;
  std::size_t steps = 0;

  std::string options() const;
  /// Of a row of the narrow copy, without its terms.
  std::size_t row_bytes() const { return 32 * steps; }
};

/// Rows at least this wide are scored in 8 bits, and the others in float16.
constexpr std::size_t narrowest_for_bytes = 128;

/// COEXEC_TILES, which a sweep sets.
std::string tile_overrides();

/// `overrides` may set any of them but `steps`, as in `span=16,hold=0`.
Tiles tiles_for(const DeviceInfo& device, std::size_t dims, std::size_t base_rows, bool best_two,
                const std::string& overrides);

/// Otherwise the tensor scorer runs the instruction's twins.
inline bool has_tensor_cores(const DeviceInfo& device) { return device.nvidia_generation >= 8; }

}  // namespace coexec
