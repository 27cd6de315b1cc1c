// Heat spreading over a plate whose edges are held at their temperatures. The two grids stay where
// they were computed, so only the rows at the border between the sides move.
#include <cmath>
#include <vector>

#include "options.hpp"

constexpr unsigned side = 2048;
constexpr int steps = 100;
const char* source = R"(
kernel void diffuse(global const float* now, global float* next, uint side) {
  const size_t x = get_global_id(0), y = get_global_id(1), at = y * side + x;
  const bool edge = x == 0 || y == 0 || x == side - 1 || y == side - 1;
  next[at] = edge ? now[at] : (now[at - 1] + now[at + 1] + now[at - side] + now[at + side]) * 0.25f;
})";

void diffuse(coexec::Range rows, const float* now, float* next) {
  for (std::size_t y = rows.begin; y < rows.end; ++y) {
    const float* in = now + y * side;
    float* out = next + y * side;
    if (y == 0 || y == side - 1) {
      std::copy_n(in, side, out);
      continue;
    }
    out[0] = in[0];
    out[side - 1] = in[side - 1];
    for (std::size_t x = 1; x < side - 1; ++x)
      out[x] = (in[x - 1] + in[x + 1] + (in - side)[x] + in[x + side]) * 0.25F;
  }
}

int main(int argc, char** argv) {
  std::vector<float> plate(side * side);
  for (std::size_t at = 0; at < plate.size(); ++at) plate[at] = static_cast<float>(at * at % 101);
  std::vector<float> spare(plate.size());
  std::vector<float> expected = plate;

  const coexec::Runtime runtime(options_from(argc, argv));
  const auto now = runtime.mirror(plate);
  const auto next = runtime.mirror(spare);
  coexec::Loop loop = runtime.loop(
      side, [&](coexec::Range rows) { diffuse(rows, now.data(), next.data()); },
      runtime.whole_kernel(source, "diffuse", now.input(side, 1), next.output(side), side)
          .by_rows(side));
  now.hold();
  next.hold();
  double seconds = 0;
  for (int step = 0; step < steps; ++step) {
    // The first steps build the kernel.
    seconds = loop.run().seconds + (step > 10 ? seconds : 0);
    now.swap(next);
  }
  // After an even number of swaps, its home is `plate` again.
  now.release();
  next.release();
  std::printf("{\"seconds\": %g}\n", seconds);

  for (int step = 0; step < steps; ++step) {
    diffuse({0, side}, expected.data(), spare.data());
    expected.swap(spare);
  }
  return plate == expected ? 0 : 1;
}
