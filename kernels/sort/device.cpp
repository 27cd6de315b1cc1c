#include "kernels/sort/device.hpp"

#include <bit>

#include "kernels/scorers/gpu/arithmetic_check.hpp"
#include "kernels/sort/sort.cl.hpp"

namespace coexec {
namespace {

constexpr std::uint32_t small_run = 1024;

struct Radix {
  Radix(const DeviceInfo& device, std::size_t record_bytes) : record_bytes(record_bytes) {
    // A GPU has little local memory for each work-item; a CPU has one work-item and a cache.
    const bool cpu = device.type == DeviceInfo::Type::cpu;
    digit_bits = cpu ? 8 : 4;
    tuning.group_size = cpu ? 1 : std::bit_floor(std::min<std::size_t>(device.largest_group, 128));
    tuning.items_per_work_item = cpu ? 16384 : 16;
    tuning.build_options = "-w" + define("WIDTH", record_bytes) +
                           define("GROUP", tuning.group_size) +
                           define("RUN", tuning.items_per_work_item) + define("DIGIT", digit_bits) +
                           define("SMALL", small_run);
  }

  void sort(const KernelLauncher& launcher, _cl_mem* records, Range bits) const {
    const auto count = static_cast<std::uint32_t>(launcher->items.size());
    _cl_mem* from = records;
    if (count <= small_run)
      launcher.run(sort_cl::Bitonic{.records = from, .count = count}, tuning, 0);
    // With no records, every kernel is run once, which builds it.
    if (count <= small_run && count > 0) return;

    const std::size_t tile = tuning.group_size * tuning.items_per_work_item;
    const auto totals = static_cast<std::uint32_t>(
        std::max<std::size_t>(1, (count + tile - 1) / tile) << digit_bits);
    _cl_mem* to = launcher->scratch(0, std::bit_ceil(count) * record_bytes);
    _cl_mem* starts = launcher->scratch(1, std::bit_ceil(totals) * sizeof(std::uint32_t));
    for (auto shift = static_cast<std::uint32_t>(bits.begin); shift < bits.end;
         shift += digit_bits) {
      launcher.run(
          sort_cl::CountDigits{.records = from, .count = count, .shift = shift, .totals = starts},
          tuning, count);
      launcher.run(sort_cl::ScanTotals{.totals = starts, .count = totals}, tuning, 0);
      launcher.run(
          sort_cl::Scatter{
              .records = from, .count = count, .shift = shift, .starts = starts, .out = to},
          tuning, count);
      std::swap(from, to);
    }
    if (from != records)
      launcher.run(sort_cl::CopyRecords{.records = from, .count = count, .out = to}, tuning, count);
  }

  std::size_t record_bytes;
  std::uint32_t digit_bits = 0;
  Tuning tuning;
};

}  // namespace

DeviceBody sort_on_device(const Array& records, std::size_t record_bytes,
                          std::function<Range(Range)> bits) {
  return launching(
      sort_cl::source, {records}, [=, bits = std::move(bits)](const DeviceInfo& device) {
        return [=, radix = Radix(device, record_bytes)](const KernelLauncher& launcher) {
          const Range items = launcher->items;
          if (items.empty()) {
            trusted(launcher, device, false);
            launcher->inform("sorts through the radix kernels");
          }
          radix.sort(launcher, launcher.value<_cl_mem*>(records),
                     items.empty() ? Range{0, 1} : bits(items));
        };
      });
}

DeviceBody sort_warm_up(std::size_t record_bytes) {
  return sort_on_device(BufferParameter(no_buffer).array(), record_bytes, {});
}

}  // namespace coexec
