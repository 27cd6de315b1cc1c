// Sorts a launch's records on a device.
#pragma once

#include <coexec/device_body.hpp>

namespace coexec {

/// `bits` gives, for some of the records, the bits of their tops that they must be sorted by.
DeviceBody sort_on_device(const Array& records, std::size_t record_bytes,
                          std::function<Range(Range)> bits);
/// With no records, for a loop of no items. It builds the same program.
DeviceBody sort_warm_up(std::size_t record_bytes);

}  // namespace coexec
