#include "tests/support/environment.hpp"

#include <gtest/gtest.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include <cstdlib>
#include <fstream>

// NOLINTBEGIN(concurrency-mt-unsafe): the environment is set before any thread starts.
namespace coexec::test {

std::string device() {
  if (const char* chosen = std::getenv("COEXEC_TEST_DEVICE")) return chosen;
  const std::vector<DeviceInfo> all = devices();
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].platform.starts_with("Portable")) return std::to_string(i);
  }
  throw Error("the tests need PoCL, or a device's number in COEXEC_TEST_DEVICE");
}

std::string two_devices() { return "Portable"; }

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

std::vector<MemoryKind> memory_kinds() {
  std::vector kinds{MemoryKind::mapped, MemoryKind::copy};
  if (devices().at(std::stoul(device())).fine_grained_svm) kinds.push_back(MemoryKind::svm);
  return kinds;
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
  setenv("POCL_DEVICES", "pthread pthread", 0);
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
