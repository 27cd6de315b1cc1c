#include "kernels/device/program.hpp"

#include <bit>

namespace coexec {
namespace {

template <class Value>
std::string define(const char* name, Value value) {
  return std::string(" -D") + name + "=" + std::to_string(value);
}

std::size_t divide_up(std::size_t value, std::size_t step) { return (value + step - 1) / step; }

/// The number of `step`s, up to `most`, that spends least on padding and on rereading the rows.
std::size_t choose_width(std::size_t centroids, std::size_t step, std::size_t most) {
  const auto cost = [&](std::size_t width) {
    return divide_up(centroids, width * step) * (width + 1);
  };
  std::size_t best = 1;
  for (std::size_t width = 2; width <= most; ++width) {
    if (cost(width) < cost(best)) best = width;
  }
  return best;
}

constexpr std::size_t gpu_group = 128;
/// No scorer's own needs of local memory are above this.
constexpr std::size_t scorer_bytes = std::size_t{30} << 10;

/// Centroids in a work-item's registers. A block must divide the panel's padding.
std::size_t choose_span(const ProgramShape& shape, Scorer scorer) {
  if (scorer == Scorer::tiled) return choose_width(shape.centroids, 4, 8);
  if (scorer == Scorer::gemm) return 8;
  // Wide rows are not in registers, which leaves room for a wider block, and rereads them less.
  const std::size_t most = shape.dims > 128 && shape.centroids > 256 ? 32 : 16;
  return std::clamp<std::size_t>(std::bit_floor(shape.centroids / 8), 4, most);
}

}  // namespace

std::string distance_source() {
  return
#include "kernels/distance.inc"
      ;
}

ProgramShape ProgramShape::summing(const SumLayout& layout) const {
  ProgramShape shape = *this;
  shape.sum_words = centroids * layout.stride();
  shape.defines = define("BITS", layout.bits) + define("LIMBS", layout.limbs) +
                  define("WEIGHT_LIMBS", layout.weight_limbs);
  return shape;
}

ProgramShape ProgramShape::seeding() const {
  ProgramShape shape = *this;
  shape.sum_words = centroids * ExactSum::word_count;
  shape.defines = define("GAIN_WORDS", ExactSum::word_count) +
                  define("GAIN_BITS", ExactSum::word_bits) + define("GAIN_UNIT", ExactSum::lowest);
  return shape;
}

bool runs_groups(const DeviceInfo& device) {
  return device.largest_group >= gpu_group && device.local_memory >= scorer_bytes;
}

Tuning ProgramShape::tuning(const DeviceInfo& device, Scorer scorer) const {
  if (doubles && !device.doubles) return {.unsuitable = "it has no float64 arithmetic"};
  // A CPU wants vectors and long work-items; a GPU wants many threads.
  const bool cpu = device.type == DeviceInfo::Type::cpu;
  const bool vectors = cpu && scorer == Scorer::lanes;
  const std::size_t value_bytes = doubles ? 8 : 4;
  const std::size_t lanes = !vectors || dims * value_bytes > 4096 ? 1 : 64 / value_bytes;
  const bool staged = lanes > 1 || dims * value_bytes <= 256;
  const std::size_t group = vectors ? 1 : std::bit_floor(std::min(device.largest_group, gpu_group));

  // Sums take the local memory that is left, up to a size at which a GPU still runs a few groups.
  const bool large = scorer == Scorer::tiled ? doubles : !has_tensor_cores(device);
  const std::size_t taken = scorer == Scorer::lanes ? 0
                            : large                 ? scorer_bytes
                                                    : std::size_t{23} << 10;
  const std::size_t local = std::min(device.local_memory, std::size_t{vectors ? 256U : 48U} << 10);
  const bool local_sums = sum_words * sizeof(Word) + taken <= local - local / 64;

  // With warnings on, PoCL prints to the program's stderr about its own vector types.
  std::string options = "-w" + define("DOUBLE", int{doubles}) + define("DIMS", dims) +
                        define("WEIGHTED", int{weighted}) + define("BOUNDS", int{bounds}) +
                        define("LANES", lanes) +
                        define("TILE", choose_width(centroids, 1,
                                                    vectors  ? 5
                                                    : staged ? 8
                                                             : 16)) +
                        define("STAGED", int{staged}) + define("GROUP", group) +
                        define("LOCAL_WORDS", local_sums ? sum_words : 0) +
                        define("ATOMICS64", int{device.atomics64}) +
                        define("DENORMALS", int{doubles || device.denormals}) +
                        define("SCORER", static_cast<int>(scorer)) + defines;
  if (scorer != Scorer::lanes) {
    options += define("SPAN", choose_span(*this, scorer)) +
               define("DEPTH", divide_up(dims, divide_up(dims, 80 / value_bytes))) +
               define("PTX", int{has_tensor_cores(device)});
    // A CPU runs these only to try them out, and PoCL takes a minute to optimise their barriers.
    if (cpu) options += " -cl-opt-disable";
  }
  // A filter's groups each end with a partial tile of doubtful rows, so they should be few.
  const std::size_t per_unit = cpu                       ? 1
                               : scorer == Scorer::lanes ? 16
                               : scorer == Scorer::tiled ? 8
                                                         : 4;
  return {.build_options = std::move(options),
          .group_size = group,
          .items_per_work_item = lanes,
          .most_groups = device.compute_units * per_unit};
}

}  // namespace coexec
