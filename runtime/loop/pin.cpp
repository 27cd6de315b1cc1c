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

bool LoopState::visit(const std::function<void(const Launch&)>& task) {
  if (pinned_ == cpu_side || in_forked_child()) return false;
  return visit_binding(bindings_[pinned_ - 1], *runtime_,
                       [task](const std::shared_ptr<Binding>& binding, Session& session) {
                         task(Launcher(binding, session, {}, {}, {}));
                       });
}

}  // namespace coexec::detail
