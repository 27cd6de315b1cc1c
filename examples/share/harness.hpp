// What the examples of Runtime::share have in common. Each is an ordinary OpenCL program, which is
// run with plain launches and then with shared ones. It fails unless the results agree.
//
//   device=N     of `coexec devices`. Without it, each in turn
//   cores=N      only so many of that device's, if it is a CPU
//   rounds=N     times N runs of each kind, in turn, and reports the means of the later half
//   split=N, threads=N, verbosity=N, cpu_driver=NAME    as in coexec::Options
#pragma once

#include <CL/cl.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <deque>
#include <map>
#include <numeric>

#include <coexec/runtime.hpp>

namespace example {

inline void check(cl_int status) {
  if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
}

/// A context, a queue and a built program. It owns the kernels and buffers that it makes.
class Program {
 public:
  Program(cl_device_id device, const char* source)
      : context_(clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr)),
        queue_(clCreateCommandQueue(context_, device, 0, nullptr)),
        program_(clCreateProgramWithSource(context_, 1, &source, nullptr, nullptr)) {
    check(clBuildProgram(program_, 1, &device, "", nullptr, nullptr));
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    for (cl_kernel kernel : kernels_) clReleaseKernel(kernel);
    for (cl_mem buffer : buffers_) clReleaseMemObject(buffer);
    clReleaseProgram(program_);
    clReleaseCommandQueue(queue_);
    clReleaseContext(context_);
  }

  cl_command_queue queue() const { return queue_; }
  cl_kernel kernel(const char* name) {
    return kernels_.emplace_back(clCreateKernel(program_, name, nullptr));
  }
  /// Every run gets the same buffers, since their place in memory changes a kernel's time by a
  /// tenth. The clock starts after the last of these,
  template <class T>
  cl_mem buffer(const std::vector<T>& values) {
    const std::size_t bytes = values.size() * sizeof(T);
    if (taken_ == buffers_.size())
      buffers_.push_back(clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, nullptr));
    check(clEnqueueWriteBuffer(queue_, buffers_[taken_], CL_TRUE, 0, bytes, values.data(), 0,
                               nullptr, nullptr));
    started_ = std::chrono::steady_clock::now();
    return buffers_[taken_++];
  }
  /// and stops before the last of these.
  template <class T>
  std::vector<T> read(cl_mem buffer, std::size_t count) {
    check(clFinish(queue_));
    seconds_ = std::chrono::steady_clock::now() - started_;
    std::vector<T> values(count);
    check(clEnqueueReadBuffer(queue_, buffer, CL_TRUE, 0, count * sizeof(T), values.data(), 0,
                              nullptr, nullptr));
    return values;
  }
  double seconds() const { return seconds_.count(); }
  void start_again() { taken_ = 0; }

 private:
  cl_context context_;
  cl_command_queue queue_;
  cl_program program_;
  std::vector<cl_kernel> kernels_;
  std::deque<cl_mem> buffers_;
  std::size_t taken_ = 0;
  std::chrono::steady_clock::time_point started_;
  std::chrono::duration<double> seconds_{};
};

/// Stands in for a coexec::Runtime, with nothing but OpenCL's own calls.
struct Plain {
  struct Launch {
    template <class T>
    void set_argument(cl_uint index, const T& value) const {
      check(clSetKernelArg(kernel, index, sizeof(T), &value));
    }
    void set_argument(cl_uint index, const coexec::KernelArgument& local_memory) const {
      check(clSetKernelArg(kernel, index, local_memory.bytes, nullptr));
    }
    cl_event enqueue() const {
      cl_event event = nullptr;
      check(clEnqueueNDRangeKernel(queue, kernel, global.dimensions, nullptr, global.sizes.data(),
                                   local.dimensions > 0 ? local.sizes.data() : nullptr, 0, nullptr,
                                   &event));
      return event;
    }
    void run() const {
      clReleaseEvent(enqueue());
      check(clFinish(queue));
    }

    cl_command_queue queue;
    cl_kernel kernel;
    coexec::NdRange global;
    coexec::NdRange local;
  };

  template <class... Arguments>
  Launch share(cl_kernel kernel, coexec::NdRange global, coexec::NdRange local,
               const Arguments&... arguments) const {
    const Launch launch{queue, kernel, global, local};
    cl_uint index = 0;
    (launch.set_argument(index++, arguments), ...);
    return launch;
  }

  cl_command_queue queue;
};

/// GPUs first, and then by their drivers' names.
inline std::vector<cl_device_id> all_devices() {
  std::array<cl_platform_id, 16> platforms{};
  cl_uint count = 0;
  check(clGetPlatformIDs(platforms.size(), platforms.data(), &count));
  std::multimap<std::pair<int, std::string>, cl_device_id> sorted;
  for (cl_platform_id platform : std::span(platforms).first(std::min(count, 16U))) {
    std::array<char, 256> name{};
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, name.size(), name.data(), nullptr);
    int rank = 0;
    for (const int type : {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU}) {
      std::array<cl_device_id, 16> ids{};
      clGetDeviceIDs(platform, type, ids.size(), ids.data(), nullptr);
      for (cl_device_id id : ids) {
        if (id != nullptr) sorted.emplace(std::pair(rank, name.data()), id);
      }
      ++rank;
    }
  }
  std::vector<cl_device_id> devices;
  for (const auto& [key, id] : sorted) devices.push_back(id);
  return devices;
}

inline cl_device_id first_cores(cl_device_id device, int cores) {
  const std::array<cl_device_partition_property, 4> counts{CL_DEVICE_PARTITION_BY_COUNTS, cores};
  cl_device_id part = nullptr;
  return cores > 0 && clCreateSubDevices(device, counts.data(), 1, &part, nullptr) == CL_SUCCESS
             ? part
             : device;
}

/// Two compilers may round floats differently.
template <class T>
bool agree(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(a, b, [](T x, T y) {
    return std::is_integral_v<T> ? x == y : std::abs(1.0 * x - y) <= 1e-4 * std::abs(1.0 * x);
  });
}

inline double later_mean(const std::vector<double>& times) {
  const std::span later = std::span(times).subspan(times.size() / 2);
  return std::reduce(later.begin(), later.end()) / static_cast<double>(later.size());
}

/// `solve` is given a Program, and either a Plain or a coexec::Runtime. It returns a vector.
template <class Solve>
int compare(int argc, char** argv, const char* source, Solve solve) {
  std::map<std::string, std::string> given{{"split", "auto"},      {"threads", "0"},
                                           {"cpu_driver", "auto"}, {"cores", "0"},
                                           {"rounds", "1"},        {"verbosity", "0"}};
  for (const std::string word : std::span(argv, argc).subspan(1))
    given[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  coexec::Options options{.threads = static_cast<unsigned>(std::stoi(given["threads"])),
                          .wait_for_devices = true,
                          .verbosity = static_cast<unsigned>(std::stoi(given["verbosity"])),
                          .cpu_driver = given["cpu_driver"]};
  if (given["split"] != "auto") options.split = coexec::Split::fixed(std::stod(given["split"]));
  options.log = [](coexec::Severity severity, std::string_view text) {
    std::fprintf(stderr, "%s%s\n", severity == coexec::Severity::warning ? "warning: " : "",
                 std::string(text).c_str());
  };

  std::vector<cl_device_id> devices = all_devices();
  if (given.contains("device")) devices = {devices.at(std::stoul(given["device"]))};
  for (cl_device_id device : devices) {
    Program program(first_cores(device, std::stoi(given["cores"])), source);
    const coexec::Runtime runtime(program.queue(), options);
    std::vector<double> plain;
    std::vector<double> shared;
    const auto expected = solve(program, Plain{program.queue()});
    const auto run = [&](const auto& launcher, std::vector<double>& times) {
      program.start_again();
      const bool right = agree(expected, solve(program, launcher));
      times.push_back(program.seconds());
      return right;
    };
    for (int round = 0; round < std::max(1, std::stoi(given["rounds"])); ++round) {
      if (!run(Plain{program.queue()}, plain) || !run(runtime, shared))
        return std::puts("The results differ."), 1;
    }
    std::printf("{\"seconds\": %g, \"plain\": %g}\n", later_mean(shared), later_mean(plain));
  }
  return devices.empty() ? 1 : 0;
}

/// The same values on every machine, from 0 up to `limit`.
template <class T>
std::vector<T> noise(std::size_t count, double limit, unsigned seed = 1) {
  std::vector<T> values(count);
  for (T& value : values) {
    seed = seed * 1664525 + 1013904223;
    value = static_cast<T>(limit * (seed >> 8) / (1 << 24));
  }
  return values;
}

}  // namespace example
