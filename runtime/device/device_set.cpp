#include "runtime/device/device_set.hpp"

#include <utility>

namespace coexec::detail {
namespace {

Devices find_devices(const Options& options, bool required, const std::shared_ptr<Log>& log,
                     Hints& hints) {
  const Clock::time_point began = Clock::now();
  const std::vector<Found> found =
      discover([&](const Error& error) { log->info("a device is not opened: {}", error.what()); });
  std::vector<DeviceInfo> infos;
  for (const Found& device : found) infos.push_back(device.info);
  const double seconds = seconds_since(began);
  hints.listed(infos);
  const std::vector<std::size_t> chosen = select_devices(infos, options.device, required);
  if (found.empty()) log->info("no device is opened: there is no OpenCL driver, or it has none");
  Devices devices;
  std::vector<bool> own(found.size());
  for (const auto [position, sharers] :
       deal_out(chosen.size(), options.process, options.processes)) {
    own[chosen[position]] = true;
    Found device = found[chosen[position]];
    device.info.global_memory /= sharers;
    devices.push_back(
        std::make_shared<Device>(device, options, Queue(), log, seconds, hints.of(device.info)));
  }
  for (std::size_t i = 0; i < infos.size(); ++i) {
    log->info("device {}, {}, is {}", i, infos[i].name,
              own[i]                              ? "chosen"
              : std::ranges::count(chosen, i) > 0 ? "not opened: another process has it"
              : options.device != "auto"          ? "not opened: it was not named"
                                                  : "not opened: " + infos[i].passed_over);
  }
  return devices;
}

}  // namespace

void DeviceList::assign(Devices devices) {
  const std::lock_guard lock(mutex_);
  devices_ = std::move(devices);
  size_ = devices_.size();
}

Devices DeviceList::all() const {
  const std::lock_guard lock(mutex_);
  return devices_;
}

std::shared_ptr<Device> DeviceList::at(Location location) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(devices_, location, &Device::location);
  return found != devices_.end() ? *found : nullptr;
}

DeviceSet::DeviceSet(const Options& options, cl_command_queue adopted, std::shared_ptr<Log> log)
    : options_(options),
      log_(std::move(log)),
      hints_(std::make_shared<Hints>(CacheFolder(options.program_cache))) {
  options_.log = nullptr;
  options_.on_pass = nullptr;
  const Split& split = options.split;
  const bool fixed = split.policy == Split::Policy::fixed;
  const bool required = fixed && split.percent > 0;

  if (in_forked_child()) {
    log_->info("no device is opened: drivers do not survive a fork");
  } else if (adopted != nullptr) {
    auto* id = query<cl_device_id>(clGetCommandQueueInfo, adopted, CL_QUEUE_DEVICE);
    check(clRetainCommandQueue(adopted), "adopting a queue");
    Queue retained(adopted);
    list_->assign({std::make_shared<Device>(describe(id), options_, std::move(retained), log_)});
  } else if (options.device == "none") {
    if (required) throw Error("a device share above 0 needs a device, but the device is \"none\"");
    log_->info("no device is opened: the device is \"none\"");
  } else if (options.device != "auto" || required || split.policy == Split::Policy::queue ||
             (options.wait_for_devices && !fixed)) {
    start_listing(required, true);
    await_listing(required || options.device != "auto");
  } else if (fixed) {
    log_->info("no device is opened: the devices' share is 0");
  } else {
    log_->info("no device is opened until enough work is in sight");
    dormant_ = true;
  }
}

DeviceSet::~DeviceSet() {
  // A process that exits while a driver is starting crashes.
  opener_.stop([this] { return listing_->deadline.passed(); });
  for (const auto& device : list_->all()) device->close();
}

void DeviceSet::start_listing(bool required, bool awaited) {
  started_ = true;
  listing_->deadline.set(startup_patience * options_.patience);
  opener_.post([listing = listing_, list = list_, log = log_, hints = hints_, options = options_,
                required, awaited] {
    try {
      list->assign(find_devices(options, required, log, *hints));
    } catch (const std::exception& error) {
      listing->failure = error.what();
      if (!awaited) log->warn("{} Continuing on the CPU.", error.what());
    }
    listing->done.notify();
  });
}

void DeviceSet::await_listing(bool required) {
  while (listing_->done.epoch() == 0) {
    if (listing_->deadline.passed()) {
      const std::string silence = "the OpenCL driver did not answer when asked for its devices";
      if (required) throw Error(silence);
      return log_->warn("{}; continuing on the CPU", silence);
    }
    listing_->done.wait(0, watch_seconds);
  }
  if (listing_->failure) throw Error(*listing_->failure);
}

void DeviceSet::consider_opening(double seconds_in_sight, std::size_t bytes) {
  if (!dormant_ || !hints_->worth_opening(seconds_in_sight, bytes) || !dormant_.exchange(false))
    return;
  log_->info("looking for devices: about {:.1f} s of work are in sight", seconds_in_sight);
  start_listing(false, false);
}

void DeviceSet::when_listed(std::function<void(const std::shared_ptr<Device>&)> visit) {
  auto visit_all = [list = list_, visit = std::move(visit)] {
    for (const auto& device : list->all()) visit(device);
  };
  list_->size() == 0 && started_ ? opener_.post(std::move(visit_all)) : visit_all();
}

void DeviceSet::remember() {
  for (const auto& device : list_->all()) {
    if (device->adopted() == nullptr) hints_->learn(device->info(), device->measured());
  }
}

// A job that is shorter than its builds would never get its programs, however often it was run.
void DeviceSet::finish_builds() {
  constexpr double longest_wait = 10;
  const Clock::time_point until = in_seconds(longest_wait);
  for (const auto& device : list_->all()) {
    if (!device->building_again()) continue;
    log_->info("waiting for {} to end a build that an earlier run left", device->info().name);
    const auto idle = std::make_shared<EventCount>();
    device->feed([](Session& /*session*/) {}, [idle] { idle->notify(); });
    while (idle->epoch() == 0 && !device->check_lost() && Clock::now() < until)
      idle->sleep(0, watch_seconds);
  }
}

void DeviceSet::open_and_wait() {
  if (dormant_.exchange(false)) start_listing(false, true);
  if (started_) await_listing(true);
}

std::shared_ptr<Device> DeviceSet::adopted() const {
  const Devices all = list_->all();
  return !all.empty() && all[0]->adopted() != nullptr ? all[0] : nullptr;
}

}  // namespace coexec::detail
