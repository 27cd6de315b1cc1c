// The CPU's part of a pass.
#include <utility>

#include "runtime/loop/loop_state.hpp"

namespace coexec::detail {

void LoopState::begin_on_cpu() {
  if (!std::exchange(begun_on_cpu_, true) && options_.begin_on_cpu) options_.begin_on_cpu();
}

void LoopState::run_workers(const std::shared_ptr<Pass>& pass, unsigned workers) {
  begin_on_cpu();
  pass->workers = std::min<std::size_t>(workers, pass->setup().chunks().size());
  most_workers_ = std::max(most_workers_, pass->workers.load());
  runtime_->execute(pass->workers, pass->setup().chunks().size(), [&](unsigned worker) {
    work(pass, worker);
    --pass->workers;
  });
  // A device may be waiting to hear whether it is wanted.
  pass->changed().notify();
}

void LoopState::work(const std::shared_ptr<Pass>& pass, unsigned worker) {
  const PassSetup& setup = pass->setup();
  SideStats stats;
  std::vector<Span> spans;
  std::vector<Range> done;
  try {
    std::optional<Claim> claim;
    while ((claim = pass->queue().next(cpu_side, claim, pass->now()))) {
      const Range items = setup.items_of(claim->chunks);
      runtime_->throw_if_cancelled();
      if (!pass->recall(claim->stolen.empty() ? items : setup.items_of(claim->stolen),
                        host_location)) {
        break;
      }
      if (!claim->stolen.empty()) mirrors_.fetch(setup.items_of(claim->stolen), *pass);
      mirrors_.claim(items, *pass);
      claim->started = pass->now();
      for (std::size_t chunk = claim->chunks.begin; chunk < claim->chunks.end; ++chunk) {
        cpu_({setup.items_of({chunk, chunk + 1}), worker, setup.cold});
        runtime_->budget.tend();
      }
      const double now = pass->now();
      done.push_back(items);
      stats.items += items.size();
      stats.launches += claim->chunks.size();
      stats.busy_seconds += now - claim->started;
      if (setup.trace) {
        spans.push_back(
            {Span::Kind::compute, cpu_side, worker, items, claim->started, now - claim->started});
      }
      if (worker == 0) look_for_help(pass, now);
      claim->crowded = pass->moved_since(claim->started);
      if (!pass->core_is_lent(worker)) continue;
      pass->queue().report(cpu_side, *claim, now);
      pass->stand_aside(worker, linger_after(now - claim->started), runtime_->cancelled);
      claim.reset();
    }
    for (const Range items : done) pass->commit(items);
    pass->record(cpu_side, stats, spans);
    pass->queue().retire(cpu_side, pass->now());
  } catch (...) {
    pass->stop(std::current_exception());
  }
}

void LoopState::look_for_help(const std::shared_ptr<Pass>& pass, double now) {
  // The first chunks include waking the workers and touching memory.
  constexpr double telling_seconds = 0.02;
  if (now < telling_seconds || !has_device_body_) return;
  if (runtime_->devices->dormant()) {
    const auto chunks = static_cast<double>(pass->setup().chunks().size());
    const double whole = now * chunks / (chunks - static_cast<double>(pass->queue().unclaimed()));
    consider_opening(whole * static_cast<double>(std::max<std::size_t>(1, expected_passes_)) - now,
                     now);
  }
  bind_new_devices(pass);
}

}  // namespace coexec::detail
