// C = A × B, by rows. The device's body is a call to CLBlast.
#include <clblast_c.h>

#include <vector>

#include "options.hpp"

constexpr std::size_t rows = 2048;
constexpr std::size_t n = 256;

int main(int argc, char** argv) {
  std::vector<float> a(rows * n);
  std::vector<float> b(n * n);
  std::vector<float> c(rows * n);
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = static_cast<float>(i % 7);
  for (std::size_t i = 0; i < b.size(); ++i) b[i] = static_cast<float>(i % 5);

  const auto cpu = [&](coexec::Range some) {
    std::fill(c.data() + some.begin * n, c.data() + some.end * n, 0);
    for (std::size_t at = some.begin * n; at < some.end * n; ++at) {
      for (std::size_t j = 0; j < n; ++j) c[at / n * n + j] += a[at] * b[at % n * n + j];
    }
  };
  // The buffers of A and C start at the launch's first row.
  const auto device = [](const coexec::Launch& launch) {
    cl_command_queue queue = launch.queue;
    cl_event done = nullptr;
    launch.allow_building();
    if (CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo,
                     launch.items.size(), n, n, 1, launch.buffers[0], 0, n, launch.buffers[1], 0, n,
                     0, launch.buffers[2], 0, n, &queue, &done) != CLBlastSuccess) {
      throw coexec::Error("failed in CLBlast");
    }
    return done;
  };
  const coexec::Runtime runtime(options_from(argc, argv));
  coexec::Loop loop = runtime.loop(
      rows, cpu,
      runtime.callback({runtime.input(a, n), runtime.broadcast(b), runtime.output(c, n)}, device));

  for (const coexec::Mismatch& mismatch : loop.check())
    std::printf("warning: %s\n", mismatch.message.c_str());
  std::printf("The device did %.0f%%\n", loop.run().device_share);
  const std::vector<float> shared = c;
  cpu({0, rows});
  return shared == c ? 0 : 1;
}
