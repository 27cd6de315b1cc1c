#include "runtime/loop/runtime_state.hpp"

#include <cmath>

namespace coexec::detail {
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
      log(std::make_shared<Log>(options)),
      devices(std::make_unique<DeviceSet>(options, adopted, log)) {
  if (options.verbosity > 0) deliver_log();
}

RuntimeState::~RuntimeState() {
  if (in_forked_child() && devices->has_threads()) std::ignore = devices.release();
}

void RuntimeState::throw_if_cancelled() {
  if (cancelled.load() && cancelled.exchange(false)) throw Cancelled();
}

bool RuntimeState::log_pass(const PassStats& stats, std::optional<double>& logged_share) const {
  constexpr double plain_change = 10;
  const bool news = !logged_share || std::abs(stats.device_share - *logged_share) >= plain_change;
  if (news) logged_share = stats.device_share;
  log->log(news ? spdlog::level::info : spdlog::level::debug,
           "{}: {} items in {:.3f} ms, {:.0f}% on devices, planned {:.0f}%", stats.loop,
           stats.items, 1e3 * stats.seconds, stats.device_share, stats.planned_share);
  for (const SideStats& side : stats.sides) {
    log->debug("  {}: {} items in {} launches, busy {:.3f} ms, {} bytes up, {} down", side.name,
               side.items, side.launches, 1e3 * side.busy_seconds, side.bytes_to_device,
               side.bytes_to_host);
  }
  return news;
}

void RuntimeState::execute(unsigned count, std::size_t chunks,
                           const std::function<void(unsigned)>& work) {
  if (chunks == 0 || timing.test_and_set()) return executor(options.executor).run(count, work);
  const double start = now();
  executor(options.executor).run(count, work);
  const double elapsed = now() - start;
  const double busy = elapsed * std::clamp(count, 1U, cores);
  elapsed_on_cpu += elapsed;
  if (chunks < workers) serial_on_cpu += busy / static_cast<double>(chunks) - busy / workers;
  timing.clear();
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
    execute(std::min<std::size_t>(workers, chunks), chunks, work);
    if (failure) std::rethrow_exception(failure);
    if (next < chunks + 1) {
      cancelled = false;
      throw Cancelled();
    }
  }
}

}  // namespace coexec::detail
