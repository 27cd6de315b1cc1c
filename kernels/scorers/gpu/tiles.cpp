#include "kernels/scorers/gpu/tiles.hpp"

#include <bit>
#include <cstdlib>
#include <sstream>

#include "kernels/common/parameters.hpp"

namespace coexec {
namespace {

struct Entry {
  std::size_t widest;
  Tiles best_two;  ///< For k-means.
  Tiles listing;   ///< For neighbours, whose limits and counts take more registers.
};

// No GPU has timed these. Each is near a shape that was fast on an H200, and spills little, by
// scripts/ptx. It is: bytes, group, span, columns, hold, stages, depth, groups, registers.
constexpr std::array tensor_core_tiles{
    Entry{64, {0, 128, 8, 4, 1, 0, 1, 12, 128}, {0, 128, 8, 4, 1, 0, 1, 4, 128}},
    Entry{
        narrowest_for_bytes - 1, {0, 128, 8, 4, 1, 0, 1, 12, 168}, {0, 128, 8, 4, 1, 0, 1, 3, 168}},
    Entry{128, {1, 128, 4, 4, 1, 0, 1, 12, 128}, {1, 128, 4, 4, 1, 0, 1, 3, 168}},
    Entry{256, {1, 128, 4, 4, 1, 0, 1, 12, 168}, {1, 128, 4, 4, 1, 0, 1, 3, 168}},
    Entry{512, {1, 128, 8, 1, 1, 3, 8, 12, 255}, {1, 128, 8, 1, 1, 3, 8, 4, 255}},
    Entry{768, {1, 256, 4, 1, 1, 3, 12, 12, 255}, {1, 128, 16, 1, 0, 3, 2, 4, 255}},
    Entry{~std::size_t{0}, {1, 128, 32, 1, 0, 3, 2, 12, 255}, {1, 128, 16, 1, 0, 3, 2, 4, 255}}};
constexpr Tiles portable_tiles{0, 128, 8, 4, 1, 0, 1, 4};

constexpr std::array<std::pair<std::string_view, std::size_t Tiles::*>, 11> settings{
    {{"bytes", &Tiles::bytes},
     {"group", &Tiles::group},
     {"span", &Tiles::span},
     {"columns", &Tiles::columns},
     {"hold", &Tiles::hold},
     {"stages", &Tiles::stages},
     {"depth", &Tiles::depth},
     {"groups", &Tiles::groups},
     {"registers", &Tiles::registers},
     {"ptx", &Tiles::ptx},
     {"dots", &Tiles::dots}}};

void apply_overrides(Tiles& tiles, const std::string& overrides) {
  std::istringstream text(overrides);
  for (std::string name; std::getline(text, name, '='); text.ignore(1)) {
    const auto* found = std::ranges::find(settings, name, [](auto each) { return each.first; });
    if (found == settings.end() || !(text >> tiles.*found->second))
      throw Unfit("COEXEC_TILES has no setting \"" + name + "\" with a number");
  }
  const auto among = [](std::size_t value, std::size_t least, std::size_t most) {
    return std::has_single_bit(value) && value >= least && value <= most;
  };
  if (!among(tiles.group, 32, 256) || !among(tiles.span, 4, 32) || !among(tiles.columns, 1, 32) ||
      tiles.stages == 1 || tiles.depth == 0 || tiles.groups == 0) {
    throw Unfit("COEXEC_TILES asks for tiles that cannot be");
  }
}

}  // namespace

std::string Tiles::options() const {
  return define("BYTES", bytes) + define("STEPS", steps) + define("SPAN", span) +
         define("COLUMNS", columns) + define("HOLD", hold) + define("STAGES", stages) +
         define("DEPTH", depth) + define("PTX", ptx) + define("DOTS", dots) +
         (bytes != 0 && dots == 1 ? " -cl-std=CL3.0" : "") +
         (ptx == 1 ? " -cl-nv-maxrregcount=" + std::to_string(registers) : "");
}

std::string tile_overrides() {
  const char* text = std::getenv("COEXEC_TILES");  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? text : "";
}

Tiles tiles_for(const DeviceInfo& device, std::size_t dims, std::size_t base_rows, bool best_two,
                const std::string& overrides) {
  const Entry& entry = *std::ranges::lower_bound(tensor_core_tiles, dims, {}, &Entry::widest);
  Tiles tiles = !has_tensor_cores(device) ? portable_tiles
                : best_two                ? entry.best_two
                                          : entry.listing;
  tiles.bytes = entry.best_two.bytes;
  tiles.ptx = has_tensor_cores(device) ? 1 : 0;
  tiles.dots = device.nvidia_generation >= 7 ? 2 : device.integer_dots ? 1 : 0;
  apply_overrides(tiles, overrides);

  // Few base rows would leave a wide block mostly padding.
  tiles.span = std::clamp<std::size_t>(std::bit_floor(base_rows / 8), 4, tiles.span);
  tiles.columns = std::min(tiles.columns, tiles.span);
  if (tiles.ptx == 0) tiles.stages = 0;
  const std::size_t columns_a_step = tiles.bytes != 0 ? 32 : 16;
  tiles.steps = (dims + columns_a_step - 1) / columns_a_step;
  // Rows are read two steps at a time, and a prime number of steps would be staged one by one.
  if (tiles.hold == 0 || tiles.stages > 0) tiles.steps += tiles.steps % 2;
  while (tiles.steps % tiles.depth != 0) --tiles.depth;
  return tiles;
}

}  // namespace coexec
