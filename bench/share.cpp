// Times shared kernels beside plain launches, and prints seconds as JSON.
//
//   bench_share KERNEL OPTION...    with the options of examples/share/harness.hpp
#include "examples/share/harness.hpp"

namespace {

constexpr const char* source = R"(
// Compute-bound, and every item costs the same.
kernel void forces(global const float4* bodies, global float4* pulls, int count) {
  const float3 here = bodies[get_global_id(0)].xyz;
  float3 pull = 0;
  for (int other = 0; other < count; ++other) {
    const float3 d = bodies[other].xyz - here;
    const float squared = d.x * d.x + d.y * d.y + d.z * d.z + 0.01f;
    pull += fabs(d) * (bodies[other].w / (squared * sqrt(squared)));
  }
  pulls[get_global_id(0)] = (float4)(pull, 0);
}

// Compute-bound, and the last rows cost the most.
kernel void triangle(global const uint* in, global uint* out, int count) {
  uint x = in[get_global_id(0)];
  for (int i = 0; i < get_global_id(0) / 4; ++i) x = (x ^ x >> 15) * 0x2c1b3c6d + in[i];
  out[get_global_id(0)] = x;
}

// Bound by memory, so its copies cost more than it does.
kernel void axpy(global const uint* x, global uint* y, int count) {
  y[get_global_id(0)] += 3 * x[get_global_id(0)];
})";

template <class T>
int time_kernel(int argc, char** argv, const char* name, int items, int width, int passes) {
  const auto solve = [=](example::Program& program, const auto& runtime) {
    cl_mem in = program.buffer(example::noise<T>(items * width, 100));
    cl_mem out = program.buffer(std::vector<T>(items * width));
    auto loop = runtime.share(program.kernel(name), {items}, {64}, in, out, items);
    for (int pass = 0; pass < passes; ++pass) loop.run();
    return program.read<T>(out, items * width);
  };
  return example::compare(argc - 1, argv + 1, source, solve);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string kernel = argc > 1 ? argv[1] : "";
  if (kernel == "forces") return time_kernel<float>(argc, argv, "forces", 4096, 4, 6);
  if (kernel == "triangle") return time_kernel<cl_uint>(argc, argv, "triangle", 16384, 1, 6);
  if (kernel == "axpy") return time_kernel<cl_uint>(argc, argv, "axpy", 1 << 22, 1, 10);
  if (kernel == "tiny") return time_kernel<cl_uint>(argc, argv, "axpy", 1024, 1, 200);
  return 2;
}
