#include "runtime/opencl/quirks.hpp"

#include <CL/cl_ext.h>

namespace coexec::detail {

std::string against_using(cl_device_id id) {
  const std::string language = query_text(clGetDeviceInfo, id, CL_DEVICE_OPENCL_C_VERSION);
  if (language.starts_with("OpenCL C 1.0") || language.starts_with("OpenCL C 1.1"))
    return "its driver has only " + language.substr(0, 12) +
           ", and the jobs need 1.2. Mesa has a newer one, which RUSTICL_ENABLE=radeonsi,iris "
           "turns on";
  if (query<cl_bool>(clGetDeviceInfo, id, CL_DEVICE_AVAILABLE) == CL_FALSE)
    return "its driver says that it is not available";
  if (query<cl_bool>(clGetDeviceInfo, id, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE)
    return "its driver has no compiler";
  const auto type = query<cl_device_type>(clGetDeviceInfo, id, CL_DEVICE_TYPE);
  if ((type & CL_DEVICE_TYPE_CPU) != 0) return "a CPU driver must be named";
  // Intel's FPGA emulator is one, and runs on the CPU.
  return (type & CL_DEVICE_TYPE_GPU) == 0 ? "an accelerator must be named" : "";
}

std::string portable_options(const std::string& options) {
  std::string kept = ' ' + options + ' ';
  for (std::size_t at = 0; (at = kept.find(" -cl-nv-")) != std::string::npos;)
    kept.erase(at, kept.find(' ', at + 1) - at);
  return kept;
}

std::optional<PciAddress> pci_address(cl_device_id id, std::string_view extensions) {
  const auto ask = [&](const char* extension, cl_device_info what, auto& answer) {
    return extensions.find(extension) != std::string_view::npos &&
           clGetDeviceInfo(id, what, sizeof answer, &answer, nullptr) == CL_SUCCESS;
  };
  if (cl_device_pci_bus_info_khr pci{}; ask("cl_khr_pci_bus_info", CL_DEVICE_PCI_BUS_INFO_KHR, pci))
    return PciAddress{pci.pci_bus, pci.pci_device};
  if (cl_device_topology_amd amd{};
      ask("cl_amd_device_attribute_query", CL_DEVICE_TOPOLOGY_AMD, amd) &&
      amd.raw.type == CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD) {
    return PciAddress{static_cast<cl_uchar>(amd.pcie.bus), static_cast<cl_uchar>(amd.pcie.device)};
  }
  return std::nullopt;
}

// Intel's driver for GPUs wants whole cache lines, and that for CPUs a buffer's usual alignment.
// Mesa's may want whole pages. ROCm locks the pages or refuses, and others are taken for Intel's.
std::size_t sharing_unit(const DeviceInfo& device) {
  constexpr std::size_t page = 4096;
  if (device.platform == "Portable Computing Language" || device.platform.starts_with("AMD"))
    return 1;
  if (device.platform == "rusticl") return page;
  return device.type == DeviceInfo::Type::cpu ? std::min(device.alignment, page) : 64;
}

}  // namespace coexec::detail
