// Gravity between every pair of bodies. nbody_after.cpp is nbody_before.cpp with coexec.
#include <CL/cl.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "options.hpp"

constexpr cl_uint bodies = 4096;
constexpr float dt = 0.001F;
const char* source = R"(
kernel void advance(global const float4* now, global float4* next, global float4* velocity,
                    uint bodies, float dt) {
  const size_t i = get_global_id(0);
  float3 pull = 0;
  for (uint j = 0; j < bodies; ++j) {
    const float3 d = now[j].xyz - now[i].xyz;
    const float squared = d.x * d.x + d.y * d.y + d.z * d.z + 0.01f;
    pull += d * (now[j].w / (squared * sqrt(squared)));
  }
  velocity[i].xyz += pull * dt;
  next[i] = now[i] + velocity[i] * dt;
})";

void advance(coexec::Range items, const float* now, float* next, float* velocity) {
  for (std::size_t i = 4 * items.begin; i < 4 * items.end; i += 4) {
    std::array<float, 4> pull{};
    for (const float* other = now; other < now + 4 * bodies; other += 4) {
      const std::array d{other[0] - now[i], other[1] - now[i + 1], other[2] - now[i + 2]};
      const float squared = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.01F;
      const float strength = other[3] / (squared * std::sqrt(squared));
      for (int axis = 0; axis < 3; ++axis) pull[axis] += d[axis] * strength;
    }
    for (int axis = 0; axis < 4; ++axis) {
      velocity[i + axis] += pull[axis] * dt;
      next[i + axis] = now[i + axis] + velocity[i + axis] * dt;
    }
  }
}

int main(int argc, char** argv) {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS) return 1;
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  if (clBuildProgram(program, 1, &device, "", nullptr, nullptr) != CL_SUCCESS) return 1;
  cl_kernel kernel = clCreateKernel(program, "advance", nullptr);

  // x, y, z and mass.
  std::vector<float> state(4 * bodies);
  std::mt19937 random(1);
  for (std::size_t i = 0; i < state.size(); ++i)
    state[i] = i % 4 == 3 ? 1.0F / bodies : random() * 0x1p-32F;
  std::vector<float> speeds(state.size());
  const std::size_t bytes = state.size() * sizeof(float);
  cl_mem now = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, state.data(), nullptr);
  cl_mem next = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
  cl_mem velocity = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, speeds.data(), nullptr);
  clSetKernelArg(kernel, 3, sizeof bodies, &bodies);
  clSetKernelArg(kernel, 4, sizeof dt, &dt);

  const coexec::Runtime runtime(queue, options_from(argc, argv));
  const auto in = runtime.mirror<float>(now, state.size());
  const auto out = runtime.mirror<float>(next, state.size());
  const auto v = runtime.mirror<float>(velocity, state.size());
  const auto cpu = [&](coexec::Range items) { advance(items, in.data(), out.data(), v.data()); };
  const auto gpu = runtime.whole_kernel(kernel, in.broadcast(), out.output(4), v.inout(4));
  coexec::Loop loop = runtime.loop(bodies, cpu, gpu);

  auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < 40; ++step) {
    // The first steps build the kernel.
    if (step == 10) start = std::chrono::steady_clock::now();
    loop.run();
    in.swap(out);
    clFinish(queue);
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  // The bodies have begun to fall together, and their momentum is still zero.
  clEnqueueReadBuffer(queue, velocity, CL_TRUE, 0, bytes, speeds.data(), 0, nullptr, nullptr);
  double momentum = 0;
  double speed = 0;
  for (std::size_t i = 0; i < speeds.size(); i += 4) {
    momentum += speeds[i] / bodies;
    speed += std::abs(speeds[i]) / bodies;
  }
  std::printf("{\"seconds\": %g, \"speed\": %.5f}\n", seconds.count(), speed);
  return std::abs(momentum) < 1e-6 && std::abs(speed - 0.03314) < 1e-4 ? 0 : 1;
}
