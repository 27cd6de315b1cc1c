#include "tests/support/environment.hpp"

#include <gtest/gtest.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include <cstdlib>
#include <fstream>
#include <thread>

#include "runtime/opencl/discovery.hpp"
#include "tests/support/poses.hpp"
#include "tests/support/real_opencl.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): the environment is set before any thread starts.
namespace coexec::test {

std::string device() {
  const std::vector<detail::Found> all = detail::discover();
  const char* chosen = std::getenv("COEXEC_TEST_DEVICE");
  for (std::size_t i = 0; i < all.size(); ++i) {
    cl_device_type type = 0;
    REAL(clGetDeviceInfo)(all[i].id, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
    if (chosen != nullptr ? chosen != std::to_string(i) : type != CL_DEVICE_TYPE_CPU) continue;
    list_twice(all[i].id);
    return std::to_string(i);
  }
  throw Error("the tests need a driver for the CPU, or a device's number in COEXEC_TEST_DEVICE");
}

std::string two_devices() {
  const std::string first = device();
  return first + ',' + std::to_string(std::stoul(first) + 1);
}

Options on_cpu(unsigned threads) {
  Options options{.device = "none", .threads = threads, .program_cache = ""};
#ifdef __SANITIZE_THREAD__
  options.executor = ExecutorKind::threads;
#endif
  return options;
}

Options on_device(Split split, MemoryKind memory) {
  Options options = on_cpu();
  options.split = split;
  options.device = device();
  if (const char* cache = std::getenv("COEXEC_TEST_CACHE")) options.program_cache = cache;
  options.memory = memory;
  options.wait_for_devices = true;
  options.log = [](Severity severity, std::string_view message) {
    EXPECT_NE(severity, Severity::warning) << message;
  };
  return options;
}

Options caching(Options options) {
  static const TemporaryFolder programs;
  options.program_cache = programs.path();
  return options;
}

Options uncached(Options options) {
  options.program_cache = "";
  return options;
}

std::vector<MemoryKind> memory_kinds() {
  std::vector kinds{MemoryKind::mapped, MemoryKind::copy};
  if (devices().at(std::stoul(device())).fine_grained_svm) kinds.push_back(MemoryKind::svm);
  return kinds;
}

DeviceBody idle_kernel() {
  return Runtime::kernel("kernel void f(ulong first, ulong count) {}", "f");
}

void poll_until(const std::function<bool()>& done, int tries) {
  for (; tries > 0 && !done(); --tries) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "coexec-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw Error("cannot make a temporary folder");
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryFolder::write(const std::string& name, std::string_view bytes) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

}  // namespace coexec::test

int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=1", 0);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
#ifdef __SANITIZE_ADDRESS__
  // At exit is too late: PoCL's statics are gone by then, and its compiler looks leaked.
  __lsan_do_leak_check();
#endif
  return status;
}
// NOLINTEND(concurrency-mt-unsafe)
