// The edit distance of two strings. The table is filled in place, one diagonal of tiles in each of
// many small launches. Those are enqueued, so that the host does not wait for each.
#include "harness.hpp"

constexpr int tile = 16;
constexpr int tiles = 64;
constexpr int length = tile * tiles;
const char* source = R"(
#define TILE 16

kernel void fill(global const uchar* a, global const uchar* b, global int* table, int pitch,
                 int diagonal, int first_row) {
  local int cost[TILE + 1][TILE + 1];
  const int lane = get_local_id(0), tile_row = first_row + get_group_id(0);
  const int top = tile_row * TILE, left = (diagonal - tile_row) * TILE;
  global int* corner = table + top * pitch + left;
  if (lane == 0) cost[0][0] = corner[0];
  cost[0][lane + 1] = corner[lane + 1];
  cost[lane + 1][0] = corner[(lane + 1) * pitch];
  for (int step = 0; step < 2 * TILE - 1; ++step) {
    barrier(CLK_LOCAL_MEM_FENCE);
    const int x = step - lane;
    if (x >= 0 && x < TILE) {
      const int changed = cost[lane][x] + (a[top + lane] != b[left + x]);
      cost[lane + 1][x + 1] = min(changed, 1 + min(cost[lane][x + 1], cost[lane + 1][x]));
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int y = 1; y <= TILE; ++y) corner[y * pitch + lane + 1] = cost[y][lane + 1];
})";

int main(int argc, char** argv) {
  return example::compare(argc, argv, source, [](example::Program& program, const auto& runtime) {
    constexpr int pitch = length + 1;
    std::vector<cl_int> edges(pitch * pitch);
    for (int i = 0; i < pitch; ++i) edges[i] = edges[i * pitch] = i;
    cl_kernel fill = program.kernel("fill");
    cl_mem a = program.buffer(example::noise<cl_uchar>(length, 4));
    cl_mem b = program.buffer(example::noise<cl_uchar>(length, 4, 2));
    cl_mem table = program.buffer(edges);

    for (int diagonal = 0; diagonal < 2 * tiles - 1; ++diagonal) {
      const int first_row = std::max(0, diagonal - tiles + 1);
      const int rows = std::min(diagonal + 1, tiles) - first_row;
      clReleaseEvent(
          runtime.share(fill, {rows * tile}, {tile}, a, b, table, pitch, diagonal, first_row)
              .enqueue());
    }
    return program.read<cl_int>(table, edges.size());
  });
}
