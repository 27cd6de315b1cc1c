// Diffusion in a box, over a 3-D range. The kernel takes the box's size from the range, and no
// local size is given.
#include "harness.hpp"

constexpr int width = 192;
constexpr int height = 96;
constexpr int depth = 50;
const char* source = R"(
float cell(global const float* box, int dx, int dy, int dz) {
  const int3 size = (int3)(get_global_size(0), get_global_size(1), get_global_size(2));
  const int3 here = (int3)(get_global_id(0), get_global_id(1), get_global_id(2));
  const int3 at = clamp(here + (int3)(dx, dy, dz), (int3)0, size - 1);
  return box[(at.z * size.y + at.y) * size.x + at.x];
}

kernel void diffuse(global const float* now, global float* next, float rate) {
  const float around = cell(now, -1, 0, 0) + cell(now, 1, 0, 0) + cell(now, 0, -1, 0) +
                       cell(now, 0, 1, 0) + cell(now, 0, 0, -1) + cell(now, 0, 0, 1);
  const size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);
  next[row * get_global_size(0) + get_global_id(0)] =
      (1 - 6 * rate) * cell(now, 0, 0, 0) + rate * around;
})";

int main(int argc, char** argv) {
  return example::compare(argc, argv, source, [](example::Program& program, const auto& runtime) {
    constexpr int cells = width * height * depth;
    cl_kernel diffuse = program.kernel("diffuse");
    cl_mem now = program.buffer(example::noise<float>(cells, 100));
    cl_mem next = program.buffer(std::vector<float>(cells));
    for (int step = 0; step < 20; ++step) {
      runtime.share(diffuse, {width, height, depth}, {}, now, next, 0.1F).run();
      std::swap(now, next);
    }
    return program.read<float>(now, cells);
  });
}
