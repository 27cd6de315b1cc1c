#include "runtime/device/device.hpp"

#include <cmath>
#include <utility>

namespace coexec::detail {
namespace {

constexpr unsigned most_upload_cores = 32;

/// A cache may outlive a runtime, and must not take a later device for the one that held it.
Location new_location() {
  static std::atomic<Location> last = host_location;
  return ++last;
}

}  // namespace

Device::Device(Found found, const Options& options, Queue adopted, std::shared_ptr<Log> log,
               double listing_seconds, const DeviceHint& hint)
    : found_(std::move(found)),
      location_(new_location()),
      log_(std::move(log)),
      options_{.memory = resolve(options.memory, found_.info),
               .device_memory = options.device_memory,
               .host_memory = options.host_memory,
               .processes = options.processes,
               .patience = options.patience,
               .program_cache = options.program_cache},
      adopted_(std::move(adopted)),
      spins_(found_.info.nvidia_generation > 0),
      listing_seconds_(listing_seconds),
      hinted_bus_rate_(hint.bus_rate),
      upload_cores_(std::min(cores_, most_upload_cores / 4)),
      bus_rate_(upload_cores_ * core_copy_rate) {}

void Device::guarded(const std::function<void()>& task) {
  std::string reason;
  try {
    if (!lost()) task();
    return;
  } catch (const std::exception& error) {
    reason = error.what();
  } catch (...) {
    reason = "met an exception of an unknown type";
  }
  // A kernel still running may be reading inputs that the caller frees once the pass returns.
  std::unique_lock lock(session_mutex_);
  const std::shared_ptr<Session> session = session_;
  lock.unlock();
  if (session) session->settle();
  abandon(reason);
}

std::shared_ptr<Session> Device::open() {
  const std::lock_guard once(opening_);
  std::unique_lock lock(session_mutex_);
  if (session_) return session_;
  lock.unlock();
  const Clock::time_point began = Clock::now();
  auto session = std::make_shared<Session>(found_, options_, adopted_.get(), *log_);
  constexpr std::array kinds{"", "svm", "mapped", "copy"};
  log_->info("opened {} in {:.3f} s, with {} memory", info().name, seconds_since(began),
             kinds.at(static_cast<std::size_t>(options_.memory)));
  opening_seconds_ = listing_seconds_ + seconds_since(began);
  lock.lock();
  return session_ = std::move(session);
}

void Device::prepare_to_upload(Session& session, std::size_t bytes) {
  // A busy host can make the bus look slow, and then no upload would ever show better. A rate that
  // is too high is corrected by the first.
  const double timed = session.time_bus(bytes);
  if (timed == 0) return;
  const double rate = std::max(timed, hinted_bus_rate_);
  // One more for the driver.
  upload_cores_ = static_cast<unsigned>(
      std::min<double>(std::ceil(rate / core_copy_rate) + 1, std::min(cores_, most_upload_cores)));
  bus_rate_ = std::min(rate, upload_cores_ * core_copy_rate);
  log_->info("{} is sent {:.1f} GB/s, from {} cores", info().name, 1e-9 * bus_rate_,
             upload_cores_.load());
}

void Device::uploaded(std::size_t bytes, double seconds) {
  constexpr std::size_t telling_bytes = std::size_t{32} << 20;
  if (bytes >= telling_bytes) measured_bus_rate_ = bus_rate_ = static_cast<double>(bytes) / seconds;
}

bool Device::building_again() {
  const std::lock_guard lock(session_mutex_);
  return session_ && session_->programs().building_again();
}

void Device::feed(std::function<void(Session&)> task, std::function<void()> after) {
  feeder_.post([self = shared_from_this(), task = std::move(task), after = std::move(after)] {
    self->guarded([&] {
      self->allow_building();
      const std::shared_ptr<Session> session = self->open();
      self->set_deadline(self->patience());
      task(*session);
    });
    self->feeding_.clear();
    after();
  });
}

void Device::set_deadline(double seconds) {
  feeding_.set(seconds);
  may_be_building_ = false;
}

void Device::allow_building() {
  feeding_.set(startup_patience * patience());
  may_be_building_ = true;
}

bool Device::fetch(std::function<void(Session&)> task, const std::function<bool()>& cancelled) {
  const auto done = std::make_shared<EventCount>();
  fetcher_.post([self = shared_from_this(), task = std::move(task), done] {
    self->fetching_.set(self->patience());
    self->guarded([&] { task(*self->open()); });
    self->fetching_.clear();
    done->notify();
  });
  while (done->epoch() == 0 && !check_lost()) {
    if (cancelled()) abandon("did not stop when cancelled");
    done->wait(0, watch_seconds);
  }
  return !lost();
}

bool Device::recall(const std::shared_ptr<ArrayState>& cache, Range items,
                    const std::function<bool()>& cancelled) {
  const auto send = [this, cache, items](Session& session) {
    session.send_home(cache, items, location_, [this] { return host_access(); });
  };
  return fetch(send, cancelled);
}

HostAccess Device::host_access() {
  std::shared_lock access(gate_);
  if (lost()) throw DriverError("was abandoned");
  return access;
}

void Device::await_host_access() { const std::unique_lock exclusive(gate_); }

void Device::abandon(const std::string& reason, bool closing) {
  const std::unique_lock exclusive(gate_);
  if (lost()) return;
  if (!closing) log_->warn("{} {}; continuing without it", info().name, reason);
  reason_ = reason;
  lost_ = true;
}

bool Device::check_lost() {
  if (feeding_.passed() || fetching_.passed()) {
    stuck_ = true;
    abandon("stopped answering");
  }
  return lost();
}

void Device::close() {
  // A device that failed may hang on the way out too, and is not worth a long wait.
  constexpr double grace_seconds = 0.25;
  const auto grace = lost() ? in_seconds(grace_seconds) : Clock::time_point::max();
  abandon("was closed", true);
  feeder_.post([self = shared_from_this()] {
    self->set_deadline(self->patience());
    std::unique_lock lock(self->session_mutex_);
    const std::shared_ptr<Session> last = std::move(self->session_);
    lock.unlock();
    self->adopted_.reset();
  });
  const auto give_up = [&] { return check_lost() && (stuck_ || Clock::now() > grace); };
  fetcher_.stop(give_up);
  feeder_.stop(give_up);
}

}  // namespace coexec::detail
