#include <coexec/runtime.hpp>

#include "runtime/loop/loop_state.hpp"
#include "runtime/loop/runtime_state.hpp"

namespace coexec {
namespace detail {
namespace {

constexpr unsigned most_threads = 4096;

Options validated(Options options) {
  if (!(options.split.percent >= 0 && options.split.percent <= 100)) {
    throw Error("the device share must be from 0 to 100");
  }
  if (options.threads > most_threads) {
    throw Error("there can be at most " + std::to_string(most_threads) + " threads");
  }
  if (!(options.patience > 0 && options.patience <= 1e6)) {
    throw Error("patience must be above 0 and at most a million seconds");
  }
  if (options.process >= options.processes) throw Error("the process must be one of the processes");
  return options;
}

}  // namespace

RuntimeState::RuntimeState(Options given, cl_command_queue adopted)
    : options(validated(std::move(given))),
      cores(usable_cores()),
      workers(options.threads > 0 ? options.threads : executor(options.executor).concurrency()),
      budget(options.host_memory, options.processes),
      fleet(std::make_unique<Fleet>(options, adopted)) {}

RuntimeState::~RuntimeState() {
  if (in_forked_child() && fleet->has_threads()) std::ignore = fleet.release();
}

void RuntimeState::throw_if_cancelled() {
  if (cancelled.load() && cancelled.exchange(false)) throw Cancelled();
}

void RuntimeState::give_warnings() const {
  if (in_forked_child()) return;
  for (const std::string& warning : fleet->take_warnings()) {
    if (options.log) options.log(Severity::warning, warning);
  }
}

void RuntimeState::run_on_cpu(std::span<const Range> ranges, std::size_t chunk, bool cold,
                              const CpuBody& body) {
  for (const Range range : ranges) {
    const std::size_t chunks = divide_up(range.size(), chunk);
    std::atomic<std::size_t> next = 0;
    std::atomic_flag failed;
    std::exception_ptr failure;
    const auto work = [&](unsigned worker) {
      try {
        for (std::size_t index = 0; !cancelled && !failed.test() && (index = next++) < chunks;) {
          const std::size_t begin = range.begin + index * chunk;
          body({{begin, begin + std::min(chunk, range.end - begin)}, worker, cold});
          budget.tend();
        }
      } catch (...) {
        if (!failed.test_and_set()) failure = std::current_exception();
      }
    };
    executor(options.executor).run(std::min<std::size_t>(workers, chunks), work);
    if (failure) std::rethrow_exception(failure);
    if (next < chunks + 1) {
      cancelled = false;
      throw Cancelled();
    }
  }
}

}  // namespace detail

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

unsigned Runtime::workers() const { return state_->workers; }

bool Runtime::may_use_devices() const {
  return state_->fleet->dormant() || state_->fleet->has_threads();
}

std::size_t Runtime::portion_bytes() const {
  // OpenCL promises a buffer this large.
  constexpr std::size_t promised = std::size_t{128} << 20;
  const std::size_t limit = state_->options.device_memory;
  return limit > 0 ? std::min(promised, limit / 8) : promised;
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
  if (state_->options.log) state_->options.log(severity, message);
}

}  // namespace coexec
