// What the Runtime and Loop handles do.
#include <coexec/runtime.hpp>

#include "runtime/loop/loop_state.hpp"
#include "runtime/loop/prepare.hpp"

namespace coexec {

Runtime::Runtime(Options options)
    : state_(std::make_shared<detail::RuntimeState>(std::move(options), nullptr)) {}

Runtime::Runtime(_cl_command_queue* queue, Options options) {
  if (queue == nullptr) throw Error("the queue to adopt is null");
  state_ = std::make_shared<detail::RuntimeState>(std::move(options), queue);
}

Loop Runtime::loop(std::size_t items, CpuBody cpu, DeviceBody device, LoopOptions options) const {
  return Loop(std::make_shared<detail::LoopState>(state_, items, std::move(cpu), std::move(device),
                                                  std::move(options)));
}

void Runtime::for_each(std::size_t items, std::size_t chunk, const CpuBody& body) const {
  const Range all{0, items};
  state_->run_on_cpu({&all, 1}, std::max<std::size_t>(1, chunk), false, body);
}

void Runtime::expect(Work work) const {
  // A job this short is over before anything could be done ahead of it.
  constexpr double shortest_seconds = 0.02;
  const double seconds = work.core_seconds / std::min(state_->workers, state_->cores);
  if (!(seconds > shortest_seconds) || detail::in_forked_child()) return;
  state_->devices->consider_opening(seconds, work.bytes);
  state_->devices->when_listed(
      [work = std::move(work)](const auto& device) { detail::prepare_ahead(device, work); });
  state_->deliver_log();
}

void Runtime::finish_builds() const {
  if (!detail::in_forked_child()) state_->devices->finish_builds();
  state_->deliver_log();
}

unsigned Runtime::workers() const { return state_->workers; }

WorkerTime Runtime::worker_time() const { return {state_->elapsed_on_cpu, state_->serial_on_cpu}; }

bool Runtime::may_use_devices() const {
  return state_->devices->dormant() || state_->devices->has_threads();
}

std::size_t Runtime::portion_bytes() const {
  // OpenCL promises a buffer this large.
  constexpr std::size_t promised = std::size_t{128} << 20;
  const Options& options = state_->options;
  std::size_t room = 8 * promised;
  if (options.device_memory > 0) room = std::min(room, options.device_memory);
  // Any device may turn out to have unified memory.
  if (options.host_memory > 0 && options.device != "none")
    room = std::min(room, detail::device_share_of(options.host_memory));
  return room / 8;
}

std::shared_ptr<void> Runtime::allocate_bytes(std::size_t count, std::size_t element_bytes) const {
  return state_->budget.allocate(count, element_bytes);
}

std::size_t Runtime::host_room() const { return state_->budget.room(); }

void Runtime::paged(const std::shared_ptr<const void>& owner,
                    std::span<const std::byte> mapping) const {
  state_->budget.watch(owner, mapping);
}

void Runtime::cancel() const noexcept { state_->cancelled = true; }

void Runtime::log(Severity severity, std::string_view message) const {
  if (severity == Severity::info || severity == Severity::debug) {
    state_->log->write(severity, message);
    state_->deliver_log();
  } else if (state_->options.log) {
    state_->options.log(severity, message);
  }
}

PassStats Loop::run() { return state_->run({0, state_->items()}); }

PassStats Loop::run(Range items) { return state_->run(items); }

_cl_event* Loop::enqueue(std::span<_cl_event* const> after) { return state_->enqueue(after); }
PassStats Loop::wait() { return state_->wait(); }
std::vector<Mismatch> Loop::check(double tolerance, std::size_t samples) {
  return state_->check_bodies(tolerance, samples);
}
void Loop::expect(std::size_t passes) { state_->expect(passes); }
bool Loop::pin(double seconds) { return state_->pin(seconds); }
void Loop::unpin() { state_->unpin(); }
bool Loop::visit(const std::function<void(const Launch&)>& task) { return state_->visit(task); }
void Loop::set_argument(std::size_t index, const KernelArgument& argument) {
  state_->set_argument(index, argument);
}

}  // namespace coexec
