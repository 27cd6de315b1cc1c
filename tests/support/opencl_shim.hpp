// Stands between the product and the OpenCL loader: the test program defines the API's functions
// itself, and passes each call on. It can hide a device's features, and make calls fail or hang.
#pragma once

#include <coexec/types.hpp>

namespace coexec::test {

/// While it lives, devices look like an integrated GPU with no doubles, denormals, 64-bit atomics
/// or fine-grained SVM. Programs are built to flush denormals, and those that need the rest fail.
class ModestGpu {
 public:
  ModestGpu();
  ModestGpu(const ModestGpu&) = delete;
  ModestGpu& operator=(const ModestGpu&) = delete;
  ~ModestGpu();
};

/// While it lives, devices only claim to be GPUs.
class PretendGpu {
 public:
  PretendGpu();
  PretendGpu(const PretendGpu&) = delete;
  PretendGpu& operator=(const PretendGpu&) = delete;
  ~PretendGpu();
};

/// While it lives, the first `from` in a program's source becomes `to`.
class Sabotage {
 public:
  Sabotage(const char* from, const char* to);
  Sabotage(const Sabotage&) = delete;
  Sabotage& operator=(const Sabotage&) = delete;
  ~Sabotage();
};

/// While it lives, `action` comes before each such call, on the thread that makes it.
class Hook {
 public:
  enum class Before { large_upload, build };

  Hook(Before call, std::function<void()> action);
  Hook(const Hook&) = delete;
  Hook& operator=(const Hook&) = delete;
  ~Hook();
};

/// Counts the calls that can fail, from 0, and spoils one.
class Fault {
 public:
  enum class Kind { none, error, hang };

  explicit Fault(Kind kind = Kind::none, std::size_t position = 0);
  Fault(const Fault&) = delete;
  Fault& operator=(const Fault&) = delete;
  /// Lets a hung call go on.
  ~Fault();

  std::size_t calls() const;
  /// The name of the call that was spoiled, or null.
  const char* struck() const;
  /// Calls that have listed the platforms.
  std::size_t listings() const;
  /// Programs that have been made from source.
  std::size_t compilations() const;
  /// The most bytes that have been in buffers at once, pinned host memory apart.
  std::size_t peak_bytes() const;
};

/// Runs `job` with each of about ten calls failing, from its first to its last. `job` is given the
/// options to run with, which keep the device's warnings.
void fail_throughout(const Options& options, const std::function<void(const Options&)>& job);

}  // namespace coexec::test
