#include "tests/fuzz/fuzzing.hpp"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace coexec::fuzz {
namespace {

namespace fs = std::filesystem;

/// Each input has an empty folder, so that it does the same when it is run alone.
class Scratch {
 public:
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started.
  Scratch() {
    require(mkdtemp(root_.data()) != nullptr);
    require(std::freopen("/dev/null", "r", stdin) != nullptr);
    fs::create_directory(root_ + "/vendors");
    setenv("OCL_ICD_VENDORS", (root_ + "/vendors").c_str(), 1);
    unsetenv("OCL_ICD_FILENAMES");
    setenv("XDG_CACHE_HOME", work().c_str(), 1);
  }
  // NOLINTEND(concurrency-mt-unsafe)
  ~Scratch() { fs::remove_all(root_); }

  void run_inside(std::string_view bytes) const {
    fs::create_directory(work());
    fs::current_path(work());
    run(bytes);
    fs::current_path(home_);
    fs::remove_all(work());
  }

 private:
  std::string work() const { return root_ + "/work"; }

  fs::path home_ = fs::current_path();
  std::string root_ = "/dev/shm/coexec-fuzz-XXXXXX";
};

}  // namespace

void require(bool condition, std::source_location where) {
  if (condition) return;
  std::cout << where.file_name() << ':' << where.line() << " does not hold" << std::endl;
  std::abort();
}

bool accepts(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

unsigned take_choice(std::string_view& bytes) {
  if (bytes.empty()) return 0;
  const auto choice = static_cast<unsigned char>(bytes[0]);
  bytes.remove_prefix(1);
  return choice;
}

std::string_view take_part(std::string_view& bytes, std::string_view end) {
  const std::string_view part = bytes.substr(0, bytes.find(end));
  bytes.remove_prefix(std::min(bytes.size(), part.size() + end.size()));
  return part;
}

std::string write_file(std::string name, std::string_view bytes) {
  require(static_cast<bool>(std::ofstream(name, std::ios::binary) << bytes << std::flush));
  return name;
}

}  // namespace coexec::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const coexec::fuzz::Scratch scratch;
  scratch.run_inside({data, size});
  return 0;
}
