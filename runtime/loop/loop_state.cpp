#include "runtime/loop/loop_state.hpp"

#include <bit>
#include <utility>

#include "runtime/loop/feeder.hpp"
#include "runtime/loop/prepare.hpp"
#include "runtime/loop/validation.hpp"
#include "runtime/schedule/policies.hpp"

namespace coexec::detail {
namespace {

std::size_t choose_chunk(const RuntimeState& runtime, std::size_t items,
                         const LoopOptions& options) {
  // Enough chunks to balance with, and a power of two so that they start on aligned addresses.
  constexpr std::size_t chunks_per_worker = 128;
  constexpr std::size_t largest = 4096;
  std::size_t chunk = runtime.options.chunk > 0 ? runtime.options.chunk : options.chunk;
  if (chunk == 0) {
    chunk = std::min(largest, std::bit_floor(items / (chunks_per_worker * runtime.workers)));
  }
  return round_up(std::clamp<std::size_t>(chunk, 1, std::max<std::size_t>(1, items)),
                  options.grain);
}

}  // namespace

LoopState::LoopState(std::shared_ptr<RuntimeState> runtime, std::size_t items, CpuBody cpu,
                     DeviceBody device, LoopOptions options)
    : runtime_(std::move(runtime)),
      items_(items),
      cpu_(std::move(cpu)),
      body_(validated(std::move(device), *runtime_)),
      options_(validated(std::move(options), items, *body_, *runtime_)),
      chunk_(choose_chunk(*runtime_, items, options_)),
      caches_(with_role(Role::cache)),
      partials_(with_role(Role::partial)),
      mirrors_(options_.arrays),
      lasting_(*body_),
      repeatable_(with_role(Role::inout).empty()),
      has_device_body_(has_body(*body_)),
      policy_(make_policy(runtime_->options.split)) {
  if (!cpu_) throw Error(options_.name + " has no CPU body");
}

LoopState::~LoopState() {
  if (in_forked_child()) return;
  enqueued_.finish();
  if (!bindings_.empty()) runtime_->devices->remember();
}

Arrays LoopState::with_role(Role role) const {
  Arrays found;
  for (const Array& array : options_.arrays) {
    if (array.state()->role() == role) found.push_back(array.state());
  }
  return found;
}

void LoopState::drop_caches() const {
  for (const auto& cache : caches_) cache->drop();
}

/// Whether the caches have all of `items`, and nothing of theirs is out of reach.
bool LoopState::warm(Range items) const {
  const auto reachable = [this](Location holder) {
    const auto device = in_forked_child() ? nullptr : runtime_->devices->list()->at(holder);
    return device && !device->lost();
  };
  return std::ranges::all_of(caches_, [&](const auto& cache) {
    return cache->filled(items) &&
           std::ranges::all_of(cache->directory().holders({0, cache->items()}), reachable);
  });
}

bool LoopState::waits_for_devices() const {
  const Options& options = runtime_->options;
  return options.split.policy != Split::Policy::automatic || options.wait_for_devices;
}

/// Starts preparing on devices that the runtime has gained. They join `running` when they are
/// ready.
void LoopState::bind_new_devices(const std::shared_ptr<Pass>& running) {
  if (!has_device_body_ || bindings_.size() == runtime_->devices->list()->size()) return;
  const Devices devices = runtime_->devices->list()->all();
  while (bindings_.size() < devices.size()) {
    const auto binding = std::make_shared<Binding>();
    binding->device = devices[bindings_.size()];
    binding->body = body_;
    binding->grain = options_.grain;
    binding->mirrored = mirrors_.needing_room();
    bindings_.push_back(binding);
    // Weakly, so that a loop that has come and gone is not built for.
    binding->device->feed(
        [weak = std::weak_ptr(binding)](Session& session) {
          if (const auto alive = weak.lock()) prepare(alive, session);
        },
        [prepared = prepared_] { prepared->notify(); });
    if (running) invite(running, bindings_.size(), true);
  }
}

double LoopState::earlier_speed(const Binding& binding) const {
  return lasting_.data() != nullptr ? lasting_.data()->speed_of(binding.device->location()) : 0;
}

void LoopState::await_devices(bool all) {
  // Time enough to prepare a loop, but not to build a program.
  const Clock::time_point until = in_seconds(watch_seconds);
  for (const auto& binding : bindings_) {
    while (all || (earlier_speed(*binding) > 2 && Clock::now() < until)) {
      const unsigned seen = prepared_->epoch();
      if (binding->status != Binding::Status::preparing || binding->device->check_lost()) break;
      runtime_->throw_if_cancelled();
      runtime_->deliver_log();
      prepared_->wait(seen, watch_seconds);
    }
  }
}

void LoopState::start_up() {
  const double called = runtime_->now();
  bind_new_devices(nullptr);
  if (waits_for_devices() || !std::exchange(started_up_, true)) await_devices(waits_for_devices());
  startup_seconds_ += runtime_->now() - called;
}

void LoopState::consider_opening(double seconds_left, double seconds_seen) {
  // First passes are often the slowest, so a forecast is believed only so far beyond what has been
  // seen. And a program that has been busy for long is likely to go on, whatever it expects.
  constexpr double furthest_forecast = 8;
  constexpr double least_forecast = 0.5;
  if (!has_device_body_) return;
  const double busy = runtime_->seconds_in_passes + seconds_seen;
  const ArrayState* data = lasting_.data();
  runtime_->devices->consider_opening(
      std::clamp(seconds_left, least_forecast * busy, furthest_forecast * busy),
      data != nullptr ? data->bytes() : 0);
}

void LoopState::invite(const std::shared_ptr<Pass>& pass, std::size_t side, bool late) {
  const auto& binding = bindings_[side - 1];
  binding->device->feed(
      [weak_binding = std::weak_ptr(binding), weak_pass = std::weak_ptr(pass), side,
       late](Session& on) {
        const auto binding = weak_binding.lock();
        const auto pass = weak_pass.lock();
        if (binding && pass && binding->ready()) feed(binding, on, *pass, side, late);
      },
      [weak_pass = std::weak_ptr(pass), device = binding->device.get()] {
        const auto pass = weak_pass.lock();
        if (pass && device->lost()) pass->changed().notify();
      });
}

void LoopState::await_callers_queue() const {
  if ((body_->built == nullptr && !mirrors_.any_on_device()) || in_forked_child()) return;
  check(clFinish(runtime_->devices->adopted()->adopted()), "waiting for the caller's queue");
}

cl_event LoopState::enqueue(std::span<const cl_event> after) {
  if (!runtime_->devices->adopted() || in_forked_child())
    throw Error(options_.name + ": only a runtime that has adopted a queue can enqueue a pass");
  return enqueued_
      .post(*runtime_, after,
            [this, use = std::make_shared<Mirrors::Use>(mirrors_)] {
              return run_now({0, items_});
            })
      .release();
}

PassStats LoopState::run(Range items) {
  enqueued_.refuse_if_pending(options_.name);
  await_callers_queue();
  return run_now(items);
}

PassStats LoopState::run_now(Range items) {
  check_part(options_.name, items, items_, options_.grain);
  if (running_.test_and_set()) throw Error(options_.name + " is already running");
  PassStats stats{.loop = options_.name, .items = items.size()};
  try {
    runtime_->throw_if_cancelled();
    if (in_forked_child()) {
      has_device_body_ = false;
      if (!bindings_.empty()) policy_ = make_policy(runtime_->options.split);
      bindings_.clear();
      unpin();
    }
    runtime_->deliver_log();
    start_up();
    stats.start = runtime_->now();
    stats.startup_seconds = std::exchange(startup_seconds_, 0);
    const Mirrors::Use use(mirrors_);
    mirrors_.begin_pass();
    while (!attempt(items, stats)) drop_caches();
    stats.seconds = runtime_->now() - stats.start;
  } catch (...) {
    drop_caches();
    running_.clear();
    warn_of_unfit();
    runtime_->deliver_log();
    throw;
  }
  running_.clear();

  runtime_->seconds_in_passes += stats.seconds;
  expected_passes_ -= expected_passes_ > 0 ? 1 : 0;
  ++passes_run_;
  consider_opening(stats.seconds * static_cast<double>(expected_passes_), 0);
  warn_of_unfit();
  if (has_body(*body_)) log_split(stats);
  runtime_->deliver_log();
  if (runtime_->options.on_pass && has_body(*body_)) runtime_->options.on_pass(stats);
  return stats;
}

void LoopState::warn_of_unfit() const {
  for (const auto& binding : bindings_) {
    if (binding->status != Binding::Status::unfit) continue;
    runtime_->log->write(Severity::warning,
                         binding->device->info().name + " sits out: " + binding->unfit_because);
  }
}

void LoopState::adopt(const std::shared_ptr<ArrayState>& partial) {
  const std::lock_guard lock(adopting_);
  if (std::ranges::count(partials_, partial) > 0) return;
  partial->reset_accumulators();
  partials_.push_back(partial);
}

bool LoopState::attempt(Range items, PassStats& stats) {
  // Decided before the caches are judged: a device that is lost after this counts as lost in this
  // pass.
  std::vector<bool> alive{true};
  for (const auto& binding : bindings_) alive.push_back(!binding->device->check_lost());
  stats.cold = !warm(items);
  if (!warm({})) drop_caches();
  for (const auto& cache : caches_) {
    if (stats.cold) cache->directory().written_at(host_location, items);
  }
  for (const auto& partial : partials_) partial->reset_accumulators();
  if (options_.begin) options_.begin(stats.cold);
  begun_on_cpu_ = false;
  most_workers_ = 1;

  PassSetup setup = set_up(items, stats.cold, lasting_);
  std::vector<Offer> offers;
  Policy& policy = pinned_ != cpu_side ? *pinned_policy_ : *policy_;
  const Plan plan = policy.plan(outlook(setup, offers));
  const auto pass = std::make_shared<Pass>(std::move(setup), policy, plan);
  try {
    const Range cpu_range = pass->setup().items_of(pass->queue().range(cpu_side));
    // Under the queue policy the CPU's range is everything, and says nothing of who will run it.
    const bool planned = runtime_->options.split.policy != Split::Policy::queue;
    // Before the devices start, since some cannot transfer while they compute.
    if (planned) mirrors_.fetch(cpu_range, *pass);
    for (std::size_t side = 1; side < offers.size(); ++side) {
      if (plan.invited[side] && !bindings_[side - 1]->out())
        invite(pass, side, !offers[side].ready);
    }
    if (planned) pass->recall(cpu_range, host_location);
    if (plan.invited[cpu_side]) run_workers(pass, plan.workers);
  } catch (...) {
    pass->stop(std::current_exception());
  }
  const std::vector<std::size_t> lost = watch(pass, alive);
  if (const std::exception_ptr failure = pass->take_failure()) std::rethrow_exception(failure);

  const std::vector<Range> undone = pass->committed().missing(items);
  const bool caches_lost = !caches_.empty() && (!undone.empty() || !warm({}));
  describe(*pass, plan, lost, stats);
  if (caches_lost && repeatable_) return false;

  if (caches_lost) drop_caches();
  stats.cold |= caches_lost;
  if (!undone.empty()) begin_on_cpu();
  for (const Range range : undone) mirrors_.claim(range, *pass);
  runtime_->run_on_cpu(undone, chunk_, stats.cold, cpu_);
  mirrors_.end_pass(*pass);
  for (const Range range : undone) stats.sides[cpu_side].items += range.size();
  for (const auto& partial : partials_) partial->merge_workers();
  for (const auto& cache : caches_) {
    if (!caches_lost) cache->fill(items);
  }
  if (lost.empty() && undone.empty() && !items.empty() && pinned_ == cpu_side) learn(pass->now());
  return true;
}

PassSetup LoopState::set_up(Range items, bool cold, LastingArrays& lasting) const {
  return {.items = items.empty() ? Range() : items,
          .chunk = chunk_,
          .cold = cold,
          .trace = runtime_->options.trace,
          .start = runtime_->now(),
          .caches = caches_,
          .devices = runtime_->devices->list(),
          .cores = runtime_->cores,
          .workers = runtime_->workers,
          .weighs_moves = runtime_->options.split.policy == Split::Policy::automatic,
          .lasting = lasting.for_pass(cold)};
}

Outlook LoopState::outlook(const PassSetup& setup, std::vector<Offer>& offers) const {
  offers.resize(1);
  for (const auto& binding : bindings_) {
    offers.push_back(offer_of(*binding, setup));
    offers.back().speed = earlier_speed(*binding);
  }
  // A loop that says nothing is likely to run as many passes again.
  return {setup.chunks(), offers, runtime_->workers,
          expected_passes_ > 0 ? expected_passes_ : passes_run_ + 1};
}

void LoopState::learn(double seconds) {
  policy_->learn(seconds);
  for (std::size_t side = 1; side <= bindings_.size(); ++side) {
    const double speed = policy_->speed(side);
    if (speed == 0) continue;
    Device& device = *bindings_[side - 1]->device;
    device.set_speed(speed);
    if (ArrayState* data = lasting_.data()) data->set_speed(device.location(), speed);
  }
}

std::vector<std::size_t> LoopState::watch(const std::shared_ptr<Pass>& shared,
                                          const std::vector<bool>& alive) {
  Pass& pass = *shared;
  std::vector<std::size_t> lost;
  for (;;) {
    const unsigned seen = pass.changed().epoch();
    if (runtime_->cancelled.exchange(false)) pass.stop(std::make_exception_ptr(Cancelled()));
    for (std::size_t side = 1; side <= bindings_.size(); ++side) {
      Device& device = *bindings_[side - 1]->device;
      if (pass.out_of_grace() && pass.present(side)) {
        if (!device.may_be_building()) {
          device.abandon("did not stop when asked");
        } else if (!mirrors_.any_written()) {
          // Otherwise it is waited for: its kernel may be enqueued, and would write one later.
          pass.dismiss(device, side);
        }
      }
      if (!device.check_lost()) continue;
      pass.queue().withdraw(side);
      pass.leave(side);
      const bool news = side >= alive.size() || alive[side];
      if (news && std::ranges::count(lost, side) == 0) lost.push_back(side);
    }
    if (pass.try_to_end()) return lost;
    const unsigned called = pass.queue().call_workers(pass.now());
    if (called == 0) {
      pass.changed().wait(seen, watch_seconds);
      continue;
    }
    try {
      run_workers(shared, called);
    } catch (...) {
      pass.stop(std::current_exception());
    }
  }
}

void LoopState::describe(Pass& pass, const Plan& plan, std::span<const std::size_t> lost,
                         PassStats& stats) const {
  const std::vector<SideStats> earlier = std::move(stats.sides);
  pass.report(stats);
  stats.sides.resize(bindings_.size() + 1);
  stats.sides[cpu_side].name = "CPU";
  stats.sides[cpu_side].busy_seconds /= most_workers_;
  std::size_t on_devices = 0;
  for (std::size_t side = 1; side < stats.sides.size(); ++side) {
    stats.sides[side].name = bindings_[side - 1]->device->info().name;
    stats.sides[side].lost =
        std::ranges::count(lost, side) > 0 || (side < earlier.size() && earlier[side].lost);
    on_devices += stats.sides[side].items;
  }
  if (stats.items == 0) return;
  const auto chunks = static_cast<double>(pass.setup().chunks().size());
  stats.planned_share = 100 * (chunks - static_cast<double>(plan.shares[cpu_side])) / chunks;
  stats.device_share = 100 * static_cast<double>(on_devices) / static_cast<double>(stats.items);
}

void LoopState::log_split(const PassStats& stats) {
  if (!runtime_->log_pass(stats, logged_share_)) return;
  for (const auto& binding : bindings_) {
    if (binding->status == Binding::Status::preparing)
      runtime_->log->info("  {} is still opening or building", binding->device->info().name);
  }
}

}  // namespace coexec::detail
