// Makes the test device answer as another driver does, through the OpenCL shim.
#pragma once

#include <CL/cl.h>

#include <optional>
#include <string>
#include <vector>

namespace coexec::test {

struct Driver {
  /// Unless these are set, the device keeps its own.
  cl_device_type type = 0;
  const char* platform = nullptr;
  const char* language = nullptr;
  std::optional<bool> denormals;
  /// Programs are built to flush denormals, whatever the device says.
  bool flushes = false;
  bool slow_fma = false;
  /// No doubles, 64-bit atomics or fine-grained SVM. Programs that use the first two fail.
  bool modest = false;
  /// Like Intel's, it copies the host's memory unless that is in whole cache lines.
  bool copies_unaligned = false;
  /// Like ROCm with pages that it cannot lock, it makes no buffer over an input.
  bool refuses_inputs = false;
  /// Like NVIDIA's, it says that a wait has succeeded when its event has failed.
  bool waits_succeed = false;
  /// Every `from` in a program's source becomes its `to`.
  std::vector<std::pair<std::string, std::string>> rewrites;
};

/// While it lives, every device has this driver.
class Pose {
 public:
  explicit Pose(Driver driver);
  Pose(const Pose&) = delete;
  Pose& operator=(const Pose&) = delete;
  ~Pose();

  static Driver current();

 private:
  Driver earlier_;
};

/// Devices only claim to be GPUs.
struct PretendGpu : Pose {
  PretendGpu() : Pose({.type = CL_DEVICE_TYPE_GPU}) {}
};

/// An integrated GPU with few features.
struct ModestGpu : Pose {
  ModestGpu()
      : Pose({.type = CL_DEVICE_TYPE_GPU, .denormals = false, .flushes = true, .modest = true}) {}
};

/// The current pose, with a change to the programs.
struct Sabotage : Pose {
  Sabotage(const std::string& from, const std::string& to);
};

/// From now on, the driver lists this device twice.
void list_twice(cl_device_id device);

}  // namespace coexec::test
