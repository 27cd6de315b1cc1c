#include "runtime/share/sides.hpp"

#include "runtime/loop/enqueued_passes.hpp"

namespace coexec::detail {
namespace {

std::shared_ptr<Device> adopted_by(const RuntimeState& runtime) {
  if (std::shared_ptr<Device> device = runtime.devices->adopted()) return device;
  throw Error("to share a kernel, make the runtime from the queue that would have launched it");
}

/// Unless one is named, another than the caller's own comes first: a driver's threads would only be
/// competing with themselves.
std::optional<Found> choose_cpu_driver(const std::string& request, const DeviceInfo& callers) {
  if (request == "none") return std::nullopt;
  std::vector<Found> found = discover();
  if (request != "auto") {
    std::vector<DeviceInfo> infos;
    for (const Found& device : found) infos.push_back(device.info);
    return found[select_devices(infos, request, true).at(0)];
  }
  std::erase_if(found, [](const Found& device) { return !is_sound_cpu_driver(device.info); });
  if (found.empty()) return std::nullopt;
  return std::ranges::min(found, {}, [&](const Found& device) {
    return std::pair(device.info.platform == callers.platform, device.info.name == callers.name);
  });
}

/// Its last cores, since a caller that has divided a CPU is likely to have taken the first. Null if
/// it cannot be divided.
cl_device_id last_cores(const Found& driver, unsigned count) {
  const std::array<cl_device_partition_property, 5> counts{
      CL_DEVICE_PARTITION_BY_COUNTS, driver.info.compute_units - count, count,
      CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
  std::array<cl_device_id, 2> parts{};
  if (clCreateSubDevices(driver.id, counts.data(), 2, parts.data(), nullptr) != CL_SUCCESS)
    return nullptr;
  clReleaseDevice(parts[0]);
  return parts[1];
}

}  // namespace

Sides::Sides(RuntimeState& runtime)
    : runtime(runtime),
      device(adopted_by(runtime)),
      callers_queue(device->adopted()),
      in_order(is_in_order(callers_queue)),
      device_id(query<cl_device_id>(clGetCommandQueueInfo, callers_queue, CL_QUEUE_DEVICE)),
      context(query<cl_context>(clGetCommandQueueInfo, callers_queue, CL_QUEUE_CONTEXT)),
      queue(create<Queue>("making a queue", clCreateCommandQueue, context, device_id, 0)) {
  std::optional<Found> driver = choose_cpu_driver(runtime.options.cpu_driver, device->info());
  if (!driver) return;
  const bool spares_one = runtime.options.threads == 0 && device->spins() && runtime.workers > 1;
  const unsigned cores = runtime.workers - (spares_one ? 1 : 0);
  if (cores < driver->info.compute_units) cpu_cores.reset(last_cores(*driver, cores));
  if (cpu_cores) driver = describe(cpu_cores.get());
  Options options = runtime.options;
  options.memory = MemoryKind::mapped;
  cpu = std::make_shared<Device>(*driver, options, Queue(), runtime.log);
  copiers.use_threads(std::min(runtime.workers, runtime.cores));
  runtime.log->info("shared kernels use {} cores of {}, through {}", cpu->info().compute_units,
                    cpu->info().name, cpu->info().platform);
}

Sides::~Sides() {
  runner.stop([] { return false; });
  if (cpu) cpu->close();
}

void Sides::open_cpu() {
  std::call_once(opened, [this] {
    const KeptDivisionHandler kept;
    cpu->fetch([](Session& /*session*/) {}, [] { return false; });
  });
}

std::string Sides::why_alone() const {
  if (runtime.options.cpu_driver == "none") return "the driver for the CPU is \"none\"";
  if (!cpu) {
    return "there is no OpenCL driver for the CPU. Install PoCL (on Debian and Ubuntu: "
           "pocl-opencl-icd), or Intel's";
  }
  for (Device* side : {cpu.get(), device.get()}) {
    if (side->check_lost()) return side->info().name + " " + side->reason();
  }
  return {};
}

}  // namespace coexec::detail
