#include "kernels/sort/device.hpp"

#include <bit>
#include <cstdint>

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
    tuning.build_options = "-w -DWIDTH=" + std::to_string(record_bytes) +
                           " -DGROUP=" + std::to_string(tuning.group_size) +
                           " -DRUN=" + std::to_string(tuning.items_per_work_item) +
                           " -DDIGIT=" + std::to_string(digit_bits) +
                           " -DSMALL=" + std::to_string(small_run);
  }

  void sort(const Launch& launch, Range bits) const {
    const auto count = static_cast<std::uint32_t>(launch.items.size());
    _cl_mem* from = launch.buffers[0];
    if (count <= small_run) launch.run("bitonic", tuning, 0, {from, count});
    // With no records, every kernel is run once, which builds it.
    if (count <= small_run && count > 0) return;

    const std::size_t tile = tuning.group_size * tuning.items_per_work_item;
    const auto totals = static_cast<std::uint32_t>(
        std::max<std::size_t>(1, (count + tile - 1) / tile) << digit_bits);
    _cl_mem* to = launch.scratch(0, std::bit_ceil(count) * record_bytes);
    _cl_mem* starts = launch.scratch(1, std::bit_ceil(totals) * sizeof(std::uint32_t));
    for (auto shift = static_cast<std::uint32_t>(bits.begin); shift < bits.end;
         shift += digit_bits) {
      launch.run("count_digits", tuning, count, {from, count, shift, starts});
      launch.run("scan_totals", tuning, 0, {starts, totals});
      launch.run("scatter", tuning, count, {from, count, shift, starts, to});
      std::swap(from, to);
    }
    if (from != launch.buffers[0]) launch.run("copy_records", tuning, count, {from, count, to});
  }

  std::size_t record_bytes;
  std::uint32_t digit_bits = 0;
  Tuning tuning;
};

}  // namespace

DeviceBody sort_on_device(const Array& records, std::size_t record_bytes,
                          std::function<Range(Range)> bits) {
  constexpr const char* source =
#include "kernels/sort.inc"
      ;
  return Runtime::kernel(source, "", records)
      .tuned([=, bits = std::move(bits)](const DeviceInfo& device) {
        return Tuning{.enqueue = [bits, radix = Radix(device, record_bytes)](const Launch& launch) {
          radix.sort(launch, launch.items.empty() ? Range{0, 1} : bits(launch.items));
        }};
      });
}

}  // namespace coexec
