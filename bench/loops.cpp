// Times loops of the runtime alone, and prints seconds as JSON.
//
//   bench_loops DEVICE compute SPLIT PASSES   the passes of a compute-bound loop
//   bench_loops DEVICE empty                  a pass with empty bodies, and a bare launch and wait
#include <algorithm>
#include <chrono>
#include <iostream>

#include <coexec/runtime.hpp>

#include "runtime/opencl/discovery.hpp"

namespace coexec {
namespace {

// One dependent chain, which neither compiler can vectorise, so the two sides are about equal.
constexpr const char* source = R"(
kernel void churn(ulong first, ulong count, global ulong* out) {
  if (get_global_id(0) >= count) return;
  ulong x = first + get_global_id(0);
  for (uint left = 400 + x % 8; left > 0; --left) x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9UL + 1;
  out[get_global_id(0)] = x;
}
kernel void nothing(ulong first, ulong count) {}
)";

template <class Run>
double seconds_of(Run run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void compute(const std::string& device, const std::string& split, int passes) {
  const Runtime runtime(
      {.split = split == "auto" ? Split::automatic() : Split::fixed(std::stod(split)),
       .device = device,
       .threads = 1,
       .wait_for_devices = true});
  std::vector<std::uint64_t> out(std::size_t{1} << 16);
  const auto churn = [&](Range items) {
    for (std::size_t i = items.begin; i < items.end; ++i) {
      std::uint64_t x = i;
      for (auto left = 400 + x % 8; left > 0; --left) x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9 + 1;
      out[i] = x;
    }
  };
  Loop loop =
      runtime.loop(out.size(), churn, Runtime::kernel(source, "churn", runtime.output(out)));
  double seconds = 0;
  for (int pass = 0; pass < passes; ++pass) {
    // For a caller that changes the conditions at this point.
    if (pass == passes / 2) std::cerr << "halfway\n";
    seconds += loop.run().seconds;
  }
  std::cout << R"({"seconds": )" << seconds << "}\n";
}

void empty(const std::string& device) {
  using namespace detail;
  cl_device_id id = discover().at(select_devices(devices(), device, true).at(0)).id;
  const auto context =
      create<Context>("opening", clCreateContext, nullptr, 1, &id, nullptr, nullptr);
  const auto queue = create<Queue>("opening", clCreateCommandQueue, context.get(), id, 0);
  const char* text = source;
  const auto program =
      create<Program>("building", clCreateProgramWithSource, context.get(), 1, &text, nullptr);
  check(clBuildProgram(program.get(), 1, &id, "", nullptr, nullptr), "building");
  const auto kernel = create<Kernel>("building", clCreateKernel, program.get(), "nothing");
  const std::size_t items = 128;
  for (const cl_uint index : {0, 1})
    check(clSetKernelArg(kernel.get(), index, sizeof items, &items), "building");

  const Runtime runtime(
      {.split = Split::fixed(50), .device = device, .threads = 1, .chunk = items});
  Loop loop = runtime.loop(
      2 * items, [](Range /*items*/) {}, Runtime::kernel(source, "nothing"));
  const auto launch = [&] {
    wait_for(enqueue("launching", nullptr, clEnqueueNDRangeKernel, queue.get(), kernel.get(), 1,
                     nullptr, &items, nullptr));
  };
  std::vector<double> bare;
  std::vector<double> pass;
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 200; ++i) bare.push_back(seconds_of(launch));
    for (int i = 0; i < 200; ++i) pass.push_back(seconds_of([&] { loop.run(); }));
  }
  std::ranges::sort(bare);
  std::ranges::sort(pass);
  std::cout << R"({"bare": )" << bare[bare.size() / 2] << R"(, "seconds": )"
            << pass[pass.size() / 2] << "}\n";
}

}  // namespace
}  // namespace coexec

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(1) == "compute") {
    coexec::compute(words.at(0), words.at(2), std::stoi(words.at(3)));
  } else {
    coexec::empty(words.at(0));
  }
}
