// Heat in a plate. A work-group takes a tile with its halo into local memory, and advances it by
// several steps. The tiles overlap, so the kernel finds its own by get_group_id.
#include "harness.hpp"

constexpr int side = 1008;
constexpr int tile = 32;
constexpr int halo = 4;
const char* source = R"(
int corner(uint dimension, int halo) {
  return (int)get_group_id(dimension) * ((int)get_local_size(dimension) - 2 * halo) - halo;
}

kernel void advance(global const float* power, global const float* now, global float* next,
                    local float* heat, int side, int halo) {
  const int tile = get_local_size(0), tx = get_local_id(0), ty = get_local_id(1);
  const int x = corner(0, halo) + tx, y = corner(1, halo) + ty, here = ty * tile + tx;
  const int at = clamp(y, 0, side - 1) * side + clamp(x, 0, side - 1);
  const int depth = min(min(tx, tile - 1 - tx), min(ty, tile - 1 - ty));
  float value = now[at];
  for (int step = 0; step < halo; ++step) {
    heat[here] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (depth > step) {
      const float around = heat[here - 1] + heat[here + 1] + heat[here - tile] + heat[here + tile];
      value += 0.2f * (around - 4 * value) + 0.01f * power[at];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (depth >= halo) next[at] = value;
})";

int main(int argc, char** argv) {
  return example::compare(argc, argv, source, [](example::Program& program, const auto& runtime) {
    cl_mem power = program.buffer(example::noise<float>(side * side, 1));
    cl_mem now = program.buffer(example::noise<float>(side * side, 80, 2));
    cl_mem next = program.buffer(std::vector<float>(side * side));

    constexpr int range = side / (tile - 2 * halo) * tile;
    auto loop = runtime.share(program.kernel("advance"), {range, range}, {tile, tile}, power, now,
                              next, coexec::local_bytes(sizeof(float) * tile * tile), side, halo);
    for (int pass = 0; pass < 12; ++pass) {
      loop.run();
      std::swap(now, next);
      loop.set_argument(1, now);
      loop.set_argument(2, next);
    }
    return program.read<float>(now, side * side);
  });
}
