// Rows that differ a hundredfold in cost. Writes mandelbrot.ppm, in which the CPU's rows are blue
// and the device's are orange.
#include <cstdint>
#include <fstream>
#include <vector>

#include "options.hpp"

constexpr unsigned side = 768;
const char* source = R"(
#pragma OPENCL FP_CONTRACT OFF
kernel void escape(global ushort2* pixels, uint side) {
  const float cx = get_global_id(0) * (2.5f / 768) - 2, cy = get_global_id(1) * (2.5f / 768) - 1;
  ushort steps = 0;
  for (float x = 0, y = 0; steps < 255 && x * x + y * y < 4; ++steps) {
    const float next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
  }
  pixels[get_global_id(1) * side + get_global_id(0)] = (ushort2)(steps, 1);
})";

struct Pixel {
  std::uint16_t steps;
  std::uint16_t by_device;
};

std::uint16_t escape(std::size_t column, std::size_t row) {
  const float cx = column * (2.5F / 768) - 2;
  const float cy = row * (2.5F / 768) - 1;
  std::uint16_t steps = 0;
  for (float x = 0, y = 0; steps < 255 && x * x + y * y < 4; ++steps) {
    const float next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
  }
  return steps;
}

int main(int argc, char** argv) {
  std::vector<Pixel> pixels(side * side);
  const coexec::Runtime runtime(options_from(argc, argv));
  const auto cpu = [&](coexec::Range rows) {
    for (auto at = rows.begin * side; at < rows.end * side; ++at)
      pixels[at] = {escape(at % side, at / side), 0};
  };
  coexec::Loop loop = runtime.loop(
      side, cpu,
      runtime.whole_kernel(source, "escape", runtime.output(pixels, side), side).by_rows(side));
  double seconds = 0;
  // The first frames build the kernel.
  for (int frame = 0; frame < 15; ++frame) seconds = loop.run().seconds + (frame > 3 ? seconds : 0);
  std::printf("{\"seconds\": %g}\n", seconds);

  std::ofstream picture("mandelbrot.ppm", std::ios::binary);
  picture << "P6 " << side << ' ' << side << " 255\n";
  std::size_t wrong = 0;
  for (std::size_t at = 0; at < pixels.size(); ++at) {
    const int light = pixels[at].steps == 255 ? 20 : std::min(255, 90 + 6 * pixels[at].steps);
    const bool device = pixels[at].by_device != 0;
    for (const int part : {device ? light : light / 4, light * 2 / 3, device ? light / 4 : light})
      picture.put(static_cast<char>(part));
    wrong += pixels[at].steps != escape(at % side, at / side) ? 1 : 0;
  }
  // A compiler that fuses a multiply and an add moves a few pixels at the edge.
  return wrong < pixels.size() / 1000 && picture ? 0 : 1;
}
