// What differs between drivers, in ways that the specification does not tell.
#pragma once

#include <array>
#include <csignal>
#include <optional>

#include "runtime/opencl/api.hpp"

namespace coexec::detail {

/// Mesa's package has two drivers. Clover is too old, and rusticl lists nothing unless it is told
/// to.
constexpr std::string_view driver_advice =
    "Install the OpenCL driver for your GPU (on Debian and Ubuntu: nvidia-opencl-icd, "
    "intel-opencl-icd, rocm-opencl-icd, or mesa-opencl-icd with RUSTICL_ENABLE=radeonsi,iris set)";

/// Why a device should not be used unless it is named, or nothing.
std::string against_using(cl_device_id id);

/// Whether a caller's own kernels may be given to it unasked. Mesa's llvmpipe ends a loop after
/// 65,535 turns, and says nothing.
inline bool is_sound_cpu_driver(const DeviceInfo& device) {
  return device.type == DeviceInfo::Type::cpu &&
         (device.platform == "Portable Computing Language" || device.platform.starts_with("Intel"));
}

/// PoCL lets a kernel divide by zero, as OpenCL does, through a handler of SIGFPE. Intel's driver
/// replaces that when it makes its first context. This puts back the one that it found.
class KeptDivisionHandler {
 public:
  KeptDivisionHandler() { sigaction(SIGFPE, nullptr, &found_); }
  KeptDivisionHandler(const KeptDivisionHandler&) = delete;
  KeptDivisionHandler& operator=(const KeptDivisionHandler&) = delete;
  ~KeptDivisionHandler() { sigaction(SIGFPE, &found_, nullptr); }

 private:
  struct sigaction found_ {};
};

/// Without those that only NVIDIA's compiler takes.
std::string portable_options(const std::string& options);

/// The bus, and the device on it. Not every driver tells the domain.
using PciAddress = std::array<unsigned, 2>;
std::optional<PciAddress> pci_address(cl_device_id id, std::string_view extensions);

/// A buffer over the host's memory is a hidden copy of it, unless its address and its size are
/// multiples of this. It divides a page.
std::size_t sharing_unit(const DeviceInfo& device);

inline bool can_share(const DeviceInfo& device, const void* data) {
  return reinterpret_cast<std::uintptr_t>(data) % sharing_unit(device) == 0;
}

}  // namespace coexec::detail
