// Finding devices, and choosing among them.
#pragma once

#include <array>
#include <span>

#include "runtime/opencl/quirks.hpp"

namespace coexec::detail {

struct Found {
  cl_device_id id = nullptr;
  DeviceInfo info;
  cl_uint vendor_id = 0;
  std::optional<PciAddress> address;
};

Found describe(cl_device_id id);

/// One GPU can be listed by two drivers, under different names. Using it twice would only make it
/// compete with itself, so all but the first are passed over.
void pass_over_twins(std::span<Found> devices);

/// In the order of coexec::devices(). A platform that cannot answer is left out.
std::vector<Found> discover(const std::function<void(const Error&)>& on_skipping = {});

/// The positions of the devices that Options::device asks for. Throws if it names one that is not
/// there, or if `required` and there is none.
std::vector<std::size_t> select_devices(std::span<const DeviceInfo> present,
                                        std::string_view request, bool required);

/// Which of `count` devices one of several processes gets, each with how many processes share it.
std::vector<std::array<std::size_t, 2>> deal_out(std::size_t count, std::size_t process,
                                                 std::size_t processes);

}  // namespace coexec::detail
