#include "tests/runtime/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <utility>

#include "runtime/base/event_count.hpp"
#include "runtime/schedule/chunk_queue.hpp"

namespace coexec::test {
namespace {

using detail::Claim;
using detail::cpu_side;

constexpr double no_event = std::numeric_limits<double>::infinity();

/// What lasts from one pass to the next.
struct World {
  explicit World(const Machine& machine)
      : machine(machine), held(machine.devices.size() + 1), speeds(held.size()), work_before(1) {
    for (std::size_t chunk = 0; chunk < machine.chunks; ++chunk)
      work_before.push_back(work_before.back() + machine.cost(part(chunk) + part(1) / 2) * part(1));
  }

  const SimulatedDevice& device(std::size_t side) const { return machine.devices[side - 1]; }
  double part(std::size_t chunks) const {
    return static_cast<double>(chunks) / static_cast<double>(machine.chunks);
  }
  double jitter(std::mt19937& random) const {
    return 1 + machine.noise * (static_cast<double>(random()) * 0x1p-31 - 1);
  }
  detail::Offer offer(std::size_t side, bool ready) const {
    const SimulatedDevice& own = device(side);
    return {.ready = ready,
            .displaces = own.spins ? 1U : 0U,
            .held = held[side],
            .move_seconds = own.upload * part(1),
            .move_toll = std::min(1.0, 1.0 * own.copiers / machine.workers),
            .speed = speeds[side]};
  }

  const Machine& machine;
  std::vector<detail::Intervals> held;
  std::vector<double> speeds;
  std::vector<double> work_before;
  double clock = 0;
  std::mt19937 by_pass{1};
  std::mt19937 by_launch{2};
};

class PassSimulator {
 public:
  PassSimulator(World& world, detail::Policy& policy, const detail::Plan& plan, std::size_t pass)
      : world_(world),
        machine_(world.machine),
        queue_(policy, {0, machine_.chunks}, plan),
        feeders_(plan.shares.size()),
        runs_(machine_.chunks),
        idle_workers_(plan.invited[cpu_side] ? plan.workers : 0),
        result_{0, 100 * world.part(machine_.chunks - plan.shares[cpu_side])} {
    const bool shared = plan.shares[cpu_side] > 0 && plan.shares[cpu_side] < machine_.chunks;
    for (std::size_t side = 0; side < feeders_.size(); ++side) {
      pace_.push_back((side == cpu_side ? machine_.workers : 1 / world.device(side).speed) *
                      (shared ? machine_.contention : 1) * machine_.slowdown(side, pass) *
                      world.jitter(world.by_pass));
      if (side == cpu_side || !plan.invited[side]) continue;
      feeders_[side].due = std::max(0.0, world.device(side).ready_at - world.clock);
      feeders_[side].late = feeders_[side].due > 0;
    }
  }

  SimulatedPass run() {
    for (start_workers(); queue_.unclaimed() > 0 || anyone_busy(); start_workers()) advance();
    if (std::ranges::any_of(runs_, [](int count) { return count != 1; }))
      throw Error("a chunk did not run exactly once");
    result_.seconds = now_;
    return result_;
  }

 private:
  struct Feeder {
    double due = no_event;  ///< When its launch or its wait ends.
    double upload = 0;      ///< Seconds left, at the full rate.
    bool late = false;
    std::optional<Claim> claim;

    bool busy() const { return claim && !claim->chunks.empty(); }
  };

  bool anyone_busy() const {
    return !running_.empty() || std::ranges::any_of(feeders_, &Feeder::busy);
  }

  /// What the devices ask of the host.
  struct Load {
    double uploads = 0;
    double copiers = 0;
    double threads = 0;  ///< With the feeders that spin.
  };

  Load load() const {
    Load sum;
    for (std::size_t side = 1; side < feeders_.size(); ++side) {
      if (!feeders_[side].busy()) continue;
      const bool uploading = feeders_[side].upload > 0;
      const unsigned copiers = uploading ? world_.device(side).copiers : 0;
      sum = {sum.uploads + (uploading ? 1 : 0), sum.copiers + copiers,
             sum.threads + std::max(copiers, world_.device(side).spins ? 1U : 0U)};
    }
    return sum;
  }

  double work(std::size_t side, Range chunks) {
    return (world_.work_before[chunks.end] - world_.work_before[chunks.begin]) * pace_[side] *
           world_.jitter(world_.by_launch);
  }

  std::optional<Claim> next(std::size_t side, const std::optional<Claim>& last) {
    const std::optional<Claim> claim = queue_.next(side, last, now_);
    if (!claim) queue_.retire(side, now_);
    for (std::size_t at = 0; claim && at < claim->chunks.size(); ++at)
      ++runs_[claim->chunks.begin + at];
    return claim;
  }

  double lent_until() const { return moved_at_ + detail::linger_after(claim_seconds_); }

  /// A worker stands aside only between claims.
  void start_workers() {
    if (running_.empty() && idle_workers_ == 0 && now_ >= next_call_) {
      idle_workers_ = queue_.call_workers(now_);
      next_call_ = now_ + (idle_workers_ > 0 ? 0 : detail::watch_seconds);
    }
    if (load_.copiers > 0 || now_ >= lent_until()) lent_ = load_.copiers;
    const double room = machine_.workers - (machine_.workers_stand_aside ? lent_ : 0);
    while (idle_workers_ > 0 && static_cast<double>(running_.size()) < room) {
      --idle_workers_;
      std::optional<Claim> claim = next(cpu_side, std::nullopt);
      if (claim) running_.emplace(worked_ + work(cpu_side, claim->chunks), *claim);
    }
  }

  void feed(std::size_t side) {
    Feeder& feeder = feeders_[side];
    if (std::exchange(feeder.late, false)) queue_.join(side, world_.offer(side, true));
    feeder.claim = next(side, feeder.claim);
    feeder.due = !feeder.claim || feeder.busy() ? no_event : feeder.claim->started;
    if (!feeder.busy()) return;
    const Range chunks = feeder.claim->chunks;
    const double fresh = world_.part(chunks.size() - world_.held[side].count(chunks));
    world_.held[side].add(chunks);
    result_.device_share += 100 * world_.part(chunks.size());
    result_.moved_share += 100 * fresh;
    feeder.upload = fresh * world_.device(side).upload;
    if (feeder.upload == 0) launch(side);
  }

  void launch(std::size_t side) {
    Feeder& feeder = feeders_[side];
    feeder.claim->moving = now_ - feeder.claim->started;
    feeder.due = now_ + world_.device(side).launch + work(side, feeder.claim->chunks);
  }

  /// To the next event, at the rates that hold until then.
  void advance() {
    const auto running = static_cast<double>(running_.size());
    const double core = std::min(1.0, machine_.workers / std::max(1.0, running + load_.threads));
    const double bus = core * (1 - machine_.bandwidth_taken * running / machine_.workers) /
                       (machine_.one_bus ? std::max(1.0, load_.uploads) : 1);
    const auto event_of = [&](const Feeder& feeder) {
      return feeder.upload > 0 ? now_ + feeder.upload / bus : feeder.due;
    };
    const auto first = std::ranges::min_element(feeders_, {}, event_of);
    const double worker_ends = running_.empty()
                                   ? no_event
                                   : now_ + std::max(0.0, running_.begin()->first - worked_) / core;
    const bool calling = running_.empty() && idle_workers_ == 0;
    const double device_event = event_of(*first);
    const bool lingering = lent_ > 0 && lent_until() > now_ && load_.copiers == 0;
    const double then = std::min({device_event, worker_ends, calling ? next_call_ : no_event,
                                  lingering ? lent_until() : no_event});
    if (then > 1e6) throw Error("the pass never ends");

    worked_ += (then - now_) * core;
    for (Feeder& feeder : feeders_) {
      if (feeder.upload > 0) feeder.upload = std::max(1e-300, feeder.upload - (then - now_) * bus);
    }
    now_ = then;
    if (load_.copiers > 0) moved_at_ = now_;
    if (then == worker_ends) {
      Claim claim = running_.extract(running_.begin()).mapped();
      claim.crowded = moved_at_ > claim.started;
      claim_seconds_ = now_ - claim.started;
      queue_.report(cpu_side, claim, now_);
      ++idle_workers_;
    } else if (then == device_event) {
      const auto side = static_cast<std::size_t>(first - feeders_.begin());
      std::exchange(first->upload, 0) > 0 ? launch(side) : feed(side);
      load_ = load();
    }
  }

  World& world_;
  const Machine& machine_;
  detail::ChunkQueue queue_;
  std::vector<double> pace_;
  std::vector<Feeder> feeders_;
  std::vector<int> runs_;
  /// The workers' claims, by the `worked_` at which each ends.
  std::multimap<double, Claim> running_;
  unsigned idle_workers_;
  double worked_ = 0;  ///< What a worker that never stopped would have done.
  double now_ = 0;
  Load load_;
  double next_call_ = 0;
  double lent_ = 0;  ///< Cores, for uploads.
  double moved_at_ = 0;
  double claim_seconds_ = 0;  ///< A worker's last.
  SimulatedPass result_;
};

class ScriptedPolicy final : public detail::Policy {
 public:
  ScriptedPolicy(const Machine& machine, std::function<double()> next_percent)
      : machine_(machine), next_percent_(std::move(next_percent)) {}

  detail::Plan plan(const detail::Outlook& outlook) override {
    double speeds = 0;
    for (const SimulatedDevice& device : machine_.devices) speeds += device.speed;
    detail::Plan plan{{outlook.chunks.size()}, {true}, outlook.workers};
    double share = static_cast<double>(outlook.chunks.size()) * next_percent_() / 100;
    for (const SimulatedDevice& device : machine_.devices) {
      const auto own = static_cast<std::size_t>(std::lround(share * device.speed / speeds));
      share = std::max(0.0, share - static_cast<double>(own));
      speeds -= device.speed;
      plan.shares.push_back(own);
      plan.invited.push_back(own > 0);
      plan.shares[cpu_side] -= own;
      if (device.spins && own > 0 && plan.workers > 1) --plan.workers;
    }
    return plan;
  }
  std::size_t claim_size(std::size_t side, detail::Ranges left, double /*now*/) override {
    return side == cpu_side ? 1 + left[side].size() / (std::size_t{4} * machine_.workers)
                            : left[side].size();
  }
  detail::Steal steal(std::size_t /*side*/, detail::Ranges /*left*/, double /*now*/) override {
    return {};
  }

 private:
  const Machine& machine_;
  std::function<double()> next_percent_;
};

}  // namespace

std::vector<SimulatedPass> simulate(const Machine& machine, const MakePolicy& make,
                                    std::size_t passes) {
  World world(machine);
  std::unique_ptr<detail::Policy> policy;
  std::vector<SimulatedPass> results;
  for (std::size_t pass = 0; pass < passes; ++pass) {
    if (pass == 0 || pass == machine.second_loop) policy = make();
    std::vector<detail::Offer> offers(1);
    for (const SimulatedDevice& device : machine.devices)
      offers.push_back(world.offer(offers.size(), device.ready_at <= world.clock));
    const detail::Plan plan =
        policy->plan({{0, machine.chunks}, offers, machine.workers, passes - pass});
    SimulatedPass& result = results.emplace_back(PassSimulator(world, *policy, plan, pass).run());
    policy->learn(result.seconds);
    for (std::size_t side = 1; side < offers.size(); ++side) {
      if (policy->speed(side) > 0) world.speeds[side] = policy->speed(side);
    }
    result.seconds += machine.aftermath(pass) * (1 - result.device_share / 100);
    world.clock += result.seconds;
  }
  return results;
}

std::vector<SimulatedPass> simulate(const Machine& machine, Split split, std::size_t passes) {
  return simulate(
      machine, [split] { return detail::make_policy(split); }, passes);
}

double total_seconds(const std::vector<SimulatedPass>& passes) {
  return std::transform_reduce(passes.begin(), passes.end(), 0.0, std::plus(),
                               std::mem_fn(&SimulatedPass::seconds));
}

MakePolicy scripted(const Machine& machine, std::vector<double> percents) {
  const auto next_percent = [percents = std::move(percents),
                             pass = std::make_shared<std::size_t>()] {
    return percents[std::min((*pass)++, percents.size() - 1)];
  };
  return
      [&machine, next_percent] { return std::make_unique<ScriptedPolicy>(machine, next_percent); };
}

double best_fixed_seconds(const Machine& machine, std::size_t passes) {
  const auto seconds = [&](int percent) {
    return std::pair(total_seconds(simulate(machine, scripted(machine, {1.0 * percent}), passes)),
                     percent);
  };
  // Tens, and then ones around the best ten.
  auto best = seconds(0);
  for (int percent = 10; percent <= 100; percent += 10) best = std::min(best, seconds(percent));
  const int centre = best.second;
  for (int percent = std::max(1, centre - 9); percent < std::min(100, centre + 10); ++percent) {
    best = std::min(best, seconds(percent));
  }
  return best.first;
}

}  // namespace coexec::test
