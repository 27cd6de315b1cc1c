#include "runtime/share/split_pass.hpp"

#include "runtime/share/cpu_part.hpp"
#include "runtime/share/exchange.hpp"

namespace coexec::detail {
namespace {

constexpr std::size_t device_side = 1;

/// Drivers check little of this, and a CPU's would crash.
void check_arguments(const SplitJob& job, const Device& cpu) {
  const std::span arguments = job.call.arguments();
  if (job.on_cpu->parameters.size() != arguments.size())
    throw Unfit("it has other parameters on " + cpu.info().name);
  std::size_t local_bytes = job.on_cpu->local_bytes;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    using Kind = KernelArgument::Kind;
    const KernelArgument& argument = arguments[index];
    const Parameter& parameter = job.on_cpu->parameters[index];
    if (is_memory(argument) != (parameter.space == Parameter::Space::memory) ||
        (argument.kind == Kind::local) != (parameter.space == Parameter::Space::local))
      throw Unfit(fmt::format("argument {} is not of its parameter's kind", index));
    if (argument.kind == Kind::svm && !parameter.known_type)
      throw Unfit(fmt::format("argument {} may have pointers in it", index));
    if (argument.kind == Kind::local) local_bytes += argument.bytes;
  }
  const auto [x, y, z] = job.call.grid().group();
  if (x * y * z > cpu.info().largest_group)
    throw Unfit("its work-groups are too large for " + cpu.info().name);
  if (local_bytes > cpu.info().local_memory)
    throw Unfit("it needs more local memory than " + cpu.info().name + " has");
}

class SplitRun {
 public:
  SplitRun(Sides& sides, const SplitJob& job, Range items, Policy& policy, bool fixed,
           bool may_compile)
      : sides_(sides),
        runtime_(sides.runtime),
        job_(job),
        grid_(job.call.grid()),
        policy_(policy),
        exchange_(job.operands, job.on_cpu->parameters, sides.queue.get()) {
    // Enough chunks to balance with. A launch has as many of them as the policy likes.
    constexpr std::size_t usual_chunks = 256;
    const std::size_t asked = std::min(runtime_.options.chunk, grid_.items());
    PassSetup setup{.items = items,
                    .chunk = round_up(asked > 0 ? asked : divide_up(grid_.items(), usual_chunks),
                                      grid_.grain()),
                    .trace = runtime_.options.trace,
                    .start = runtime_.now(),
                    .workers = std::min(runtime_.workers, runtime_.cores)};
    const std::size_t groups = setup.chunk / grid_.grain() * grid_.groups_across();
    const std::vector<Offer> offers(2);
    plan_ =
        policy.plan({setup.chunks(), offers,
                     static_cast<unsigned>(divide_up(sides.cpu->info().compute_units, groups))});
    pass_ = std::make_shared<Pass>(std::move(setup), policy, plan_);
    // NOLINTNEXTLINE(modernize-make-shared): it is an aggregate that cannot be moved.
    cpu_.reset(new CpuPart{.pass = pass_,
                           .kernel = job.on_cpu,
                           .grid = grid_,
                           .copies = exchange_.copies(),
                           .one_launch = fixed,
                           .may_compile = may_compile});
    for (const KernelArgument& argument : job.call.arguments())
      cpu_->arguments.push_back(is_memory(argument) ? KernelArgument(nullptr) : frozen(argument));
    for (const Operand& operand : job.operands) cpu_->given_as.push_back(operand.arguments);
  }

  SplitResult run() {
    job_.call.give_to(job_.on_device->kernel.get());
    const Range open = pass_->setup().items_of(pass_->queue().range(cpu_side));
    if (!open.empty()) fetch(open);
    if (!open.empty()) CpuPart::start(cpu_, *sides_.cpu);
    try {
      std::optional<Claim> claim;
      while ((claim = pass_->queue().next(device_side, claim, pass_->now()))) {
        runtime_.throw_if_cancelled();
        run_on_device(pass_->setup().items_of(claim->chunks));
      }
      pass_->queue().retire(device_side, pass_->now());
    } catch (...) {
      pass_->stop(std::current_exception());
    }
    const bool cpu_ended = !open.empty() && await_cpu();
    pass_->stop();
    if (const std::exception_ptr failure = pass_->take_failure()) std::rethrow_exception(failure);

    const double began = pass_->now();
    bool kept = false;
    try {
      kept = cpu_ended && merge();
      exchange_.finish();
    } catch (const Unfit& refusal) {
      // It is too late to run whole.
      throw DriverError(refusal.what());
    }
    copying_ += record_span(*pass_, {Span::Kind::upload, device_side, 0, {}, began});
    if (kept) commit(cpu_side, cpu_->done);
    for (const Range items : pass_->committed().missing(pass_->setup().items)) run_on_device(items);
    describe(kept || !cpu_ended || cpu_->done.empty());
    return std::move(result_);
  }

 private:
  void fetch(Range items) {
    try {
      exchange_.fetch(items, sides_.store, runtime_.budget);
    } catch (const Error& failure) {
      // A driver may be unable to map a large buffer, and be sound all the same.
      throw Unfit(std::string("its buffers could not be copied: ") + failure.what());
    } catch (const std::bad_alloc&) {
      throw Unfit("the host has no room for copies of its buffers");
    }
    copying_ = record_span(*pass_, {Span::Kind::download, device_side, 0, items, 0});
  }

  void commit(std::size_t side, Range items) {
    pass_->commit(items);
    pass_->record(side, {.items = items.size()}, {});
  }

  void run_on_device(Range items) {
    try {
      run_items(*pass_, device_side, grid_, sides_.queue.get(), job_.on_device->kernel.get(),
                items);
    } catch (const Unfit& refusal) {
      if (pass_->committed().empty() && items.size() % grid_.grain() == 0) throw;
      throw DriverError(refusal.what());
    }
    commit(device_side, items);
  }

  /// False if it is lost, or never began.
  bool await_cpu() {
    for (;;) {
      const unsigned seen = pass_->changed().epoch();
      if (runtime_.cancelled.exchange(false)) pass_->stop(std::make_exception_ptr(Cancelled()));
      const bool ended = cpu_->ended;
      if (sides_.cpu->check_lost()) return false;
      if (ended || pass_->try_to_end()) return ended;
      // Spinning would take a core from the CPU's driver.
      pass_->changed().sleep(seen, watch_seconds);
    }
  }

  /// False if the CPU's part is of no use.
  bool merge() {
    if (!cpu_->refusal.empty()) result_.refusal = sides_.cpu->info().name + " " + cpu_->refusal;
    if (cpu_->done.empty()) return false;
    if (const std::optional<std::size_t> argument = exchange_.audit()) {
      runtime_.log->info("argument {} of a shared kernel is marked read-only, but is written",
                         *argument);
      return false;
    }
    const std::optional<std::size_t> collided = exchange_.merge(cpu_->done, sides_.copiers);
    if (collided) {
      result_.hazard = fmt::format(
          "its work-groups write different values to one element of argument {}", *collided);
    }
    return !collided;
  }

  void describe(bool telling) {
    PassStats& stats = result_.stats;
    pass_->report(stats);
    SideStats& cpu = stats.sides[cpu_side];
    SideStats& device = stats.sides[device_side];
    cpu.lost = sides_.cpu->lost();
    device.bytes_to_host = exchange_.bytes_to_host();
    device.bytes_to_device = exchange_.bytes_to_device();
    const auto chunks = static_cast<double>(pass_->setup().chunks().size());
    stats.planned_share = 100 * static_cast<double>(plan_.shares[device_side]) / chunks;
    if (!telling) return;
    policy_.learn(pass_->now());
    const auto computing = [](const SideStats& side) {
      return side.busy_seconds - side.transfer_seconds;
    };
    const double parts = static_cast<double>(pass_->setup().items.size()) /
                         static_cast<double>(std::max<std::size_t>(1, device.items));
    result_.times = {pass_->now(), copying_,
                     std::max(computing(device) * parts, computing(device) + computing(cpu))};
  }

  Sides& sides_;
  RuntimeState& runtime_;
  const SplitJob& job_;
  const Grid& grid_;
  Policy& policy_;
  Exchange exchange_;
  Plan plan_;
  std::shared_ptr<Pass> pass_;
  std::shared_ptr<CpuPart> cpu_;
  double copying_ = 0;
  SplitResult result_;
};

}  // namespace

SplitResult run_split(Sides& sides, const SplitJob& job, Range items, Policy& policy, bool fixed,
                      bool may_compile) {
  // A driver that has hung may still be using the copies' memory.
  if (const std::string why = sides.why_alone(); !why.empty()) throw Unfit(why);
  check_arguments(job, *sides.cpu);
  return SplitRun(sides, job, items, policy, fixed, may_compile).run();
}

}  // namespace coexec::detail
