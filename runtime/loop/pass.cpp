#include "runtime/loop/pass.hpp"

#include <utility>

namespace coexec::detail {

void Pass::stop(std::exception_ptr failure) {
  // Launches are kept to about a tenth of this.
  constexpr double grace_seconds = 0.7;
  {
    const std::lock_guard lock(mutex_);
    if (failure && !failure_) {
      failure_ = std::move(failure);
      grace_ = in_seconds(grace_seconds);
    }
    stopped_ = true;
  }
  queue_.close();
  changed_.notify();
}

std::exception_ptr Pass::take_failure() {
  const std::lock_guard lock(mutex_);
  return std::exchange(failure_, nullptr);
}

bool Pass::out_of_grace() const {
  const std::lock_guard lock(mutex_);
  return Clock::now() > grace_;
}

void Pass::dismiss(Device& device, std::size_t side) {
  dismissed_ = true;
  device.await_host_access();
  leave(side);
}

HostAccess Pass::host_access(Device& device) const {
  HostAccess access = device.host_access();
  if (dismissed_) throw Cancelled();
  return access;
}

bool Pass::recall(Range items, Location keep) {
  if (setup_.cold) return true;
  for (const auto& cache : setup_.caches) {
    for (const Location holder : cache->directory().holders(items)) {
      if (holder == keep) continue;
      const std::shared_ptr<Device> device = setup_.devices->at(holder);
      if (!device || !device->recall(cache, items, [this] { return out_of_grace(); })) {
        stop();
        return false;
      }
    }
  }
  return true;
}

Pass::Loan::Loan(Pass& pass, unsigned cores) : pass_(pass), cores_(cores) {
  ++pass_.loans_;
  pass_.lent_ += cores_;
}

Pass::Loan::~Loan() {
  pass_.last_return_ = pass_.now();
  --pass_.loans_;
  pass_.lent_ -= cores_;
  if (cores_ > 0) pass_.returned_.notify();
}

void Pass::stand_aside(unsigned worker, double linger, const std::atomic<bool>& cancelled) {
  for (const double began = now();;) {
    const unsigned seen = returned_.epoch();
    const double lingered = now() - std::max(began, last_return_.load());
    const bool lent = core_is_lent(worker);
    if ((!lent && (lingered >= linger || loans_ > 0)) || queue_.range(cpu_side).empty() ||
        cancelled || std::ranges::any_of(setup_.devices->all(), &Device::check_lost)) {
      return;
    }
    returned_.sleep(seen, lent ? watch_seconds : linger - lingered);
  }
}

bool Pass::join(std::size_t side) {
  const std::lock_guard lock(mutex_);
  if (!ended_) present_.push_back(side);
  return !ended_;
}

void Pass::leave(std::size_t side) {
  {
    const std::lock_guard lock(mutex_);
    if (std::erase(present_, side) == 0) return;
  }
  changed_.notify();
}

bool Pass::present(std::size_t side) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count(present_, side) > 0;
}

bool Pass::try_to_end() {
  const std::lock_guard lock(mutex_);
  ended_ = present_.empty() && queue_.unclaimed() == 0;
  if (ended_) queue_.close();
  return ended_;
}

void Pass::commit(Range items) {
  const std::lock_guard lock(mutex_);
  committed_.add(items);
}

Intervals Pass::committed() const {
  const std::lock_guard lock(mutex_);
  return committed_;
}

void Pass::record(std::size_t side, const SideStats& stats, std::span<const Span> spans) {
  const std::lock_guard lock(mutex_);
  sides_.resize(std::max(sides_.size(), side + 1));
  SideStats& total = sides_[side];
  total.items += stats.items;
  total.launches += stats.launches;
  total.busy_seconds += stats.busy_seconds;
  total.transfer_seconds += stats.transfer_seconds;
  total.bytes_to_device += stats.bytes_to_device;
  total.bytes_to_host += stats.bytes_to_host;
  spans_.insert(spans_.end(), spans.begin(), spans.end());
}

void Pass::report(PassStats& stats) {
  const std::lock_guard lock(mutex_);
  stats.sides = std::move(sides_);
  for (Span& span : spans_) span.start += setup_.start;
  stats.spans.insert(stats.spans.end(), spans_.begin(), spans_.end());
}

}  // namespace coexec::detail
