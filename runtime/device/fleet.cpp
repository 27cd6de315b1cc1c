#include "runtime/device/fleet.hpp"

#include <utility>

namespace coexec::detail {

Fleet::Fleet(const Options& options, cl_command_queue adopted) : options_(options) {
  options_.log = nullptr;
  options_.on_pass = nullptr;
  const Split& split = options.split;
  const bool fixed = split.policy == Split::Policy::fixed;
  const bool required = fixed && split.percent > 0;
  if (in_forked_child()) return;

  if (adopted != nullptr) {
    auto* id = query<cl_device_id>(clGetCommandQueueInfo, adopted, CL_QUEUE_DEVICE);
    check(clRetainCommandQueue(adopted), "adopting a queue");
    Queue retained(adopted);
    roll_->devices = {std::make_shared<Device>(describe(id), options_, std::move(retained))};
    roll_->size = 1;
  } else if (options.device == "none") {
    if (required) throw Error("a device share above 0 needs a device, but the device is \"none\"");
  } else if (options.device != "auto" || required || split.policy == Split::Policy::queue ||
             (options.wait_for_devices && !fixed)) {
    start_listing(required);
    await_listing(required || options.device != "auto");
  } else {
    dormant_ = !fixed;
  }
}

Fleet::~Fleet() {
  // A process that exits while a driver is starting crashes.
  opener_.stop([this] { return roll_->deadline.passed(); });
  for (const auto& device : devices()) device->close();
}

void Fleet::start_listing(bool required) {
  listing_ = true;
  roll_->deadline.set(startup_patience * options_.patience);
  opener_.post([roll = roll_, options = options_, required] {
    try {
      const std::vector<Found> found = discover();
      std::vector<DeviceInfo> infos;
      for (const Found& device : found) infos.push_back(device.info);
      Devices devices;
      const std::vector<std::size_t> chosen = select_devices(infos, options.device, required);
      for (const auto [position, sharers] :
           deal_out(chosen.size(), options.process, options.processes)) {
        Found device = found[chosen[position]];
        device.info.global_memory /= sharers;
        devices.push_back(std::make_shared<Device>(device, options, Queue()));
      }
      const std::lock_guard lock(roll->mutex);
      roll->devices = std::move(devices);
      roll->size = roll->devices.size();
    } catch (...) {
      const std::lock_guard lock(roll->mutex);
      roll->failure = std::current_exception();
    }
    roll->listed.ring();
  });
}

void Fleet::await_listing(bool required) {
  while (roll_->listed.rings() == 0) {
    if (roll_->deadline.passed()) {
      const std::string silence = "the OpenCL driver did not answer when asked for its devices";
      if (required) throw Error(silence);
      return warn(silence + "; continuing on the CPU");
    }
    roll_->listed.wait(0, watch_seconds);
  }
  if (roll_->failure) std::rethrow_exception(roll_->failure);
}

void Fleet::wake() {
  if (dormant_.exchange(false)) start_listing(false);
}

void Fleet::wake_and_wait() {
  wake();
  if (listing_) await_listing(true);
}

std::shared_ptr<Device> Fleet::adopted() const {
  const Devices all = devices();
  return !all.empty() && all[0]->adopted() != nullptr ? all[0] : nullptr;
}

Devices Fleet::devices() const {
  const std::lock_guard lock(roll_->mutex);
  return roll_->devices;
}

void Fleet::warn(const std::string& message) {
  const std::lock_guard lock(warnings_mutex_);
  if (given_.insert(message).second) pending_.push_back(message);
}

std::vector<std::string> Fleet::take_warnings() {
  try {
    const std::lock_guard lock(roll_->mutex);
    if (roll_->failure) std::rethrow_exception(std::exchange(roll_->failure, nullptr));
  } catch (const std::exception& error) {
    warn(std::string(error.what()) + " Continuing on the CPU.");
  }
  for (const auto& device : devices()) {
    for (const std::string& message : device->take_warnings()) warn(message);
  }
  const std::lock_guard lock(warnings_mutex_);
  for (const auto& device : devices()) {
    if (device->lost() && mourned_.insert(device.get()).second) {
      pending_.push_back(device->info().name + " " + device->reason() + "; continuing without it");
    }
  }
  return std::exchange(pending_, {});
}

}  // namespace coexec::detail
