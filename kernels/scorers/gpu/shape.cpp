#include "kernels/scorers/gpu/shape.hpp"

#include <bit>

namespace coexec {
namespace {

constexpr std::size_t gpu_group = 128;
/// No scorer's own needs of local memory are above the first. With float32 tiles they are within
/// the second.
constexpr std::size_t scorer_bytes = std::size_t{30} << 10;
constexpr std::size_t small_scorer_bytes = std::size_t{23} << 10;

std::size_t steps_in(std::size_t value, std::size_t step) { return (value + step - 1) / step; }

/// Of two spans, the one that spends less on padding and on rereading the rows. More would each be
/// another program to wait for.
std::size_t tiled_span(std::size_t base_rows) {
  const auto cost = [&](std::size_t span) { return steps_in(base_rows, 4 * span) * (span + 1); };
  return cost(4) < cost(8) ? 4 : 8;
}

/// A CPU wants vectors and long work-items; a GPU wants many threads.
Tuning lanes_tuning(const ProgramShape& shape, const DeviceInfo& device) {
  const bool cpu = device.type == DeviceInfo::Type::cpu;
  const std::size_t value_bytes = shape.doubles ? 8 : 4;
  const std::size_t lanes = !cpu || shape.dims * value_bytes > 4096 ? 1 : 64 / value_bytes;
  const bool staged = lanes > 1 || shape.dims * value_bytes <= 256;
  return {.build_options = define("LANES", lanes) +
                           define("TILE", cpu      ? 5
                                          : staged ? 8
                                                   : 16) +
                           define("STAGED", staged),
          .group_size = cpu ? 1 : std::bit_floor(std::min(device.largest_group, gpu_group)),
          .items_per_work_item = lanes,
          .most_groups = device.compute_units * (cpu ? 1 : 16)};
}

/// A block of 4 × SPAN base rows must divide a filter's padding.
Tuning group_tuning(const ProgramShape& shape, const DeviceInfo& device, ScorerKind kind) {
  // A CPU runs these only to try them out, and PoCL takes a minute to optimise their barriers.
  const bool cpu = device.type == DeviceInfo::Type::cpu;
  const std::string optimising = cpu ? " -cl-opt-disable" : "";
  if (kind == ScorerKind::tensor) {
    const Tiles tiles = shape.tiles(device);
    return {.build_options = tiles.options() + optimising,
            .group_size = tiles.group,
            .most_groups = device.compute_units * (cpu ? 1 : tiles.groups)};
  }
  std::string options;
  if (kind == ScorerKind::tiled) {
    const std::size_t most_depth = shape.doubles ? 10 : 20;
    options = define("SPAN", tiled_span(shape.base_rows)) +
              define("DEPTH", steps_in(shape.dims, steps_in(shape.dims, most_depth)));
  } else {
    options = define("SPAN", 8);
  }
  // A filter's groups each end with a partial tile of doubtful rows, so they should be few.
  const std::size_t per_unit = cpu ? 1 : is_filter(kind) ? 4 : 8;
  return {.build_options = options + optimising,
          .group_size = gpu_group,
          .most_groups = device.compute_units * per_unit};
}

/// Up to a size at which a GPU still runs a few groups.
std::size_t spare_local_memory(const ProgramShape& shape, const DeviceInfo& device,
                               ScorerKind kind) {
  const bool lanes = kind == ScorerKind::lanes;
  const bool large = kind == ScorerKind::clblast || shape.doubles;
  // With the tensor scorer, the sums have a kernel to themselves.
  const bool alone = lanes || kind == ScorerKind::tensor;
  const std::size_t taken = alone ? 0 : large ? scorer_bytes : small_scorer_bytes;
  const std::size_t most = lanes && device.type == DeviceInfo::Type::cpu ? 256 : 48;
  const std::size_t usable = std::min(device.local_memory, most << 10) / 64 * 63;
  return usable - std::min(usable, taken);
}

}  // namespace

const char* name_of(ScorerKind kind) {
  constexpr std::array names{"the lanes kernel", "the tiled kernel", "tensor cores", "CLBlast"};
  return names.at(static_cast<std::size_t>(kind));
}

bool runs_groups(const DeviceInfo& device) {
  return device.largest_group >= gpu_group && device.local_memory >= scorer_bytes;
}

Tuning ProgramShape::tuning(const DeviceInfo& device, ScorerKind kind) const {
  Tuning tuning =
      kind == ScorerKind::lanes ? lanes_tuning(*this, device) : group_tuning(*this, device, kind);
  // With warnings on, PoCL prints to the program's stderr about its own vector types.
  tuning.build_options = "-w" + define("DOUBLE", doubles) + define("DIMS", dims) +
                         define("DENORMALS", doubles || device.denormals) +
                         define("SCORER", static_cast<int>(kind)) +
                         define("GROUP", tuning.group_size) + tuning.build_options;
  if (job_options)
    tuning.build_options += job_options(device, spare_local_memory(*this, device, kind));
  return tuning;
}

}  // namespace coexec
