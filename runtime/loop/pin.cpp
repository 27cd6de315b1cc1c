// Keeping a loop's passes to one device, and reaching that device between them.
#include "runtime/loop/launcher.hpp"
#include "runtime/loop/loop_state.hpp"
#include "runtime/schedule/policies.hpp"

namespace coexec::detail {

bool LoopState::pin(double seconds) {
  if (!has_device_body_ || items_ == 0 || in_forked_child()) return false;
  start_up();
  if (bindings_.empty()) return false;
  std::vector<Offer> offers;
  LastingArrays unchanged = lasting_;
  pinned_ = policy_->favourite(outlook(set_up({0, items_}, true, unchanged), offers), seconds);
  if (pinned_ == cpu_side) return false;
  pinned_policy_ = make_pinned_policy(pinned_);
  runtime_->log->info("{} keeps to {}", options_.name, bindings_[pinned_ - 1]->device->info().name);
  return true;
}

bool LoopState::visit(std::function<void(const Launch&)> task) {
  if (pinned_ == cpu_side || in_forked_child()) return false;
  const std::shared_ptr<Binding> binding = bindings_[pinned_ - 1];
  const auto done = std::make_shared<EventCount>();
  binding->device->feed(
      [weak = std::weak_ptr(binding), task = std::move(task)](Session& session) {
        const auto alive = weak.lock();
        if (!alive || !alive->ready()) return;
        try {
          task(Launcher(alive, session, {}, {}, {}));
        } catch (...) {
          blame_loop(*alive);
        }
        session.wait();
      },
      [done] { done->notify(); });
  while (done->epoch() == 0 && !binding->device->check_lost()) {
    runtime_->throw_if_cancelled();
    done->wait(0, watch_seconds);
  }
  runtime_->deliver_log();
  return binding->ready();
}

}  // namespace coexec::detail
