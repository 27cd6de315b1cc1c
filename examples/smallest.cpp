// Doubles a million numbers twenty times, on the CPU and on device 0.
#include <cstdio>
#include <vector>

#include <coexec/runtime.hpp>

int main() {
  std::vector<float> x(1'000'000, 3);
  const coexec::Runtime runtime({.device = "0", .wait_for_devices = true});
  coexec::Loop loop = runtime.loop(
      x.size(),
      [&](coexec::Range items) {
        for (auto i = items.begin; i < items.end; ++i) x[i] *= 2;
      },
      runtime.whole_kernel("kernel void twice(global float* x) { x[get_global_id(0)] *= 2; }",
                           "twice", runtime.inout(x)));
  for (int pass = 0; pass < 20; ++pass)
    std::printf("%.0f%% on the device\n", loop.run().device_share);
  return x == std::vector<float>(x.size(), 3 << 20) ? 0 : 1;
}
