#include "kernels/kmeans_program.hpp"

#include <bit>

namespace coexec {
namespace {

template <class Value>
std::string define(const char* name, Value value) {
  return std::string(" -D") + name + "=" + std::to_string(value);
}

/// The width, of at most `widest`, that spends least on padding and on rereading the rows.
std::size_t choose_tile(std::size_t centroids, std::size_t widest) {
  const auto cost = [&](std::size_t tile) { return (centroids + tile - 1) / tile * (tile + 1); };
  std::size_t best = 1;
  for (std::size_t tile = 2; tile <= widest; ++tile) {
    if (cost(tile) < cost(best)) best = tile;
  }
  return best;
}

}  // namespace

std::string kmeans_source() {
  return
#include "kernels/kmeans.inc"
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

Tuning ProgramShape::operator()(const DeviceInfo& device) const {
  if (doubles && !device.doubles) return {.unsuitable = "it has no float64 arithmetic"};

  // A CPU device wants vectors and long work-items; a GPU wants many threads, each with its row in
  // registers.
  const bool cpu = device.type == DeviceInfo::Type::cpu;
  const std::size_t row_bytes = dims * (doubles ? 8 : 4);
  const std::size_t lanes = !cpu || row_bytes > 4096 ? 1 : doubles ? 8 : 16;
  const bool staged = lanes > 1 || row_bytes <= 256;
  const std::size_t group =
      cpu ? 1 : std::bit_floor(std::min<std::size_t>(device.largest_group, 128));
  const std::size_t local_limit = cpu ? std::size_t{256} << 10 : std::size_t{16} << 10;
  const bool local = sum_words * sizeof(Word) <= std::min(local_limit, device.local_memory / 2);
  // With warnings on, PoCL prints to the program's stderr about its own vector types.
  return {.build_options = "-w" + define("DOUBLE", int{doubles}) + define("DIMS", dims) +
                           define("WEIGHTED", int{weighted}) + define("LANES", lanes) +
                           define("TILE", choose_tile(centroids, cpu      ? 5
                                                                 : staged ? 8
                                                                          : 16)) +
                           define("STAGED", int{staged}) + define("GROUP", group) +
                           define("LOCAL_WORDS", local ? sum_words : 0) +
                           define("ATOMICS64", int{device.atomics64}) +
                           define("DENORMALS", int{doubles || device.denormals}) + defines,
          .group_size = group,
          .items_per_work_item = lanes,
          .most_groups = std::size_t{device.compute_units} * (cpu ? 1 : 16)};
}

}  // namespace coexec
