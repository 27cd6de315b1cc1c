// What every test shares: a device to run on, options that keep the machine clean, and a log.
#pragma once

#include <filesystem>
#include <ostream>

#include <coexec/runtime.hpp>

namespace coexec::test {

/// COEXEC_TEST_DEVICE, or else the first device that is a CPU.
std::string device();
/// That one, and its second listing by the shim.
std::string two_devices();

/// On the test device, waited for. The CPU would hide a device's failure, so any warning fails the
/// test, unless a Log listens. Programs are kept in COEXEC_TEST_CACHE, if that names a folder: PoCL
/// keeps its own, and other drivers may not.
Options on_device(Split split, MemoryKind memory = MemoryKind::automatic);
Options on_cpu(unsigned threads = 2);

/// For a test that makes many runtimes: they share a program cache, which ends with the process.
Options caching(Options options);
/// For a test that needs its programs to be built.
Options uncached(Options options);

/// The kinds that the test device can use.
std::vector<MemoryKind> memory_kinds();

/// Keeps what a runtime logs.
struct Log {
  Options listen(Options options) {
    options.log = [this](Severity severity, std::string_view message) {
      (severity == Severity::warning  ? warnings
       : severity == Severity::notice ? notices
                                      : details)
          .emplace_back(message);
    };
    return options;
  }

  /// With the details that `-v` gives.
  Options listen_closely(Options options) {
    options.verbosity = 1;
    return listen(std::move(options));
  }

  std::vector<std::string> warnings;
  std::vector<std::string> notices;
  std::vector<std::string> details;
};

DeviceBody idle_kernel();

/// Asks each millisecond, and returns after so many tries even if it is not `done`.
void poll_until(const std::function<bool()>& done, int tries);

/// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

}  // namespace coexec::test
