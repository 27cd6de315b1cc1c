#include "runtime/share/shared_kernel.hpp"

#include <utility>

#include "runtime/schedule/policies.hpp"
#include "runtime/share/hazards.hpp"

namespace coexec::detail {
namespace {

Program program_of(cl_kernel kernel, const Sides& sides) {
  if (query<cl_context>(clGetKernelInfo, kernel, CL_KERNEL_CONTEXT) != sides.context)
    throw Error("the kernel is not in the context of the adopted queue");
  auto* program = query<cl_program>(clGetKernelInfo, kernel, CL_KERNEL_PROGRAM);
  check(clRetainProgram(program), "retaining a program");
  return Program(program);
}

}  // namespace

std::pair<std::shared_ptr<SharedKernel>, bool> SharedKernels::find(cl_kernel kernel) {
  // A program that makes kernels without end must not fill the memory.
  constexpr std::size_t most_known = 256;
  auto* program = query<cl_program>(clGetKernelInfo, kernel, CL_KERNEL_PROGRAM);
  std::string options;
  try {
    options =
        query_text(clGetProgramBuildInfo, program, sides_.device_id, CL_PROGRAM_BUILD_OPTIONS);
  } catch (const Error&) {
    throw Error("the kernel's program is not for the device of the adopted queue");
  }
  std::tuple key(program, query_text(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME),
                 std::move(options));
  if (const auto found = known_.find(key); found != known_.end()) return {found->second, false};
  if (known_.size() >= most_known)
    std::erase_if(known_, [](const auto& each) { return each.second.use_count() == 1; });
  auto made = std::make_shared<SharedKernel>(sides_, kernel, std::get<1>(key));
  return {known_[std::move(key)] = std::move(made), true};
}

SharedKernel::SharedKernel(Sides& sides, cl_kernel kernel, std::string name)
    : sides_(sides),
      runtime_(sides.runtime),
      program_(program_of(kernel, sides)),
      source_(std::make_shared<KernelSource>(ProgramText::of(kernel, sides.device_id),
                                             std::move(name))),
      parameters_(query<cl_uint>(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS)),
      required_group_(query<Sizes>(clGetKernelWorkGroupInfo, kernel, sides.device_id,
                                   CL_KERNEL_COMPILE_WORK_GROUP_SIZE)),
      largest_group_(query<std::size_t>(clGetKernelWorkGroupInfo, kernel, sides.device_id,
                                        CL_KERNEL_WORK_GROUP_SIZE)),
      nested_pointers_(takes_nested_pointers(*source_)),
      group_call_(plain_call(*source_, group_names())),
      hazard_(plain_hazard(*source_, sides.device->info().type != DeviceInfo::Type::cpu)
                  .value_or(sides.why_alone())) {
  const Split split = runtime_.options.split;
  const bool unasked = split.policy == Split::Policy::fixed && split.percent == 100;
  always_whole_ = unasked || !hazard_.empty();
  if (!unasked && !hazard_.empty()) warn(hazard_);
}

void SharedKernel::warn(const std::string& why) const {
  runtime_.log->write(Severity::warning, fmt::format("the kernel {} runs whole on {}: {}", name(),
                                                     sides_.device->info().name, why));
}

Grid SharedKernel::grid_for(NdRange global, NdRange local,
                            std::span<const KernelArgument> arguments) const {
  if (arguments.size() != parameters_) {
    throw Error(fmt::format("the kernel {} takes {} arguments, but is given {}", name(),
                            parameters_, arguments.size()));
  }
  if (local.dimensions == 0 && required_group_[0] > 0) {
    local.dimensions = global.dimensions;
    local.sizes = required_group_;
  }
  return {global, local, std::ranges::any_of(arguments, is_role), largest_group_};
}

Kernel SharedKernel::clone() const {
  return create<Kernel>("making a kernel", clCreateKernel, program_.get(), name().c_str());
}

bool SharedKernel::excuses(const Grid& grid) {
  if (always_whole_) return true;
  if (runtime_.options.split.policy != Split::Policy::automatic) return false;
  const std::lock_guard lock(mutex_);
  return record_of(grid).ledger.excuses(grid.work_items(), runtime_.now());
}

void SharedKernel::await_short_backlog(const Grid& grid) {
  constexpr std::size_t long_backlog = 8;
  constexpr double longest_wait = 5e-3;
  const unsigned seen = sides_.backlog_fell.epoch();
  if (sides_.backlog < long_backlog || always_whole_) return;
  std::unique_lock lock(mutex_);
  const double seconds = record_of(grid).ledger.alone_seconds(grid.work_items());
  lock.unlock();
  if (seconds < longest_wait) sides_.backlog_fell.sleep(seen, longest_wait);
}

Operands SharedKernel::examine(const Call& call) {
  if (const std::lock_guard lock(mutex_); !hazard_.empty()) throw Unfit(hazard_);
  if (const std::string why = sides_.why_alone(); !why.empty()) throw Unfit(why);
  if (const char* why = call.grid().obstacle()) throw Unfit(why);
  if (call.grid().free_groups() && group_call_) throw Unfit(why_banned(*group_call_));
  return operands_of(call, *sides_.device, sides_.cpu->info().largest_buffer);
}

std::optional<SplitJob> SharedKernel::prepare(const Call& call, Operands operands, bool awaited) {
  const Grid& grid = call.grid();
  std::unique_lock lock(mutex_);
  Builds& builds = builds_[{grid.macros(), grid.free_groups()}];
  if (!builds.on_cpu) {
    const auto ended = [all = sides_.builds] {
      --all->under_way;
      all->ended.notify();
    };
    sides_.open_cpu();
    sides_.builds->under_way += 2;
    builds.on_cpu = SplitKernel::build(*sides_.cpu, source_, grid, ended);
    builds.on_device = SplitKernel::build(*sides_.device, source_, grid, ended);
  }
  lock.unlock();
  for (const SplitKernel* each : {builds.on_cpu.get(), builds.on_device.get()}) {
    for (unsigned seen = 0;
         seen = sides_.builds->ended.epoch(), each->status == SplitKernel::Status::building;) {
      if (!awaited) return std::nullopt;
      if (const std::string why = sides_.why_alone(); !why.empty()) throw Unfit(why);
      runtime_.throw_if_cancelled();
      sides_.builds->ended.sleep(seen, watch_seconds);
    }
    if (each->status == SplitKernel::Status::failed) throw Unfit(each->failure);
  }
  lock.lock();
  return SplitJob{call, std::move(operands), builds.on_device, builds.on_cpu,
                  &builds.rehearsals[grid.group()]};
}

std::optional<SplitJob> SharedKernel::choose(const Call& call, std::size_t passes) {
  // Waiting for the builds costs less than such a pass would gain.
  constexpr double seconds_worth_waiting = 2;
  const Options& options = runtime_.options;
  const double work = call.grid().work_items();
  if (always_whole_ || work == 0) return std::nullopt;
  if (options.split.policy != Split::Policy::automatic) return prepare(call, examine(call), true);

  std::unique_lock lock(mutex_);
  Ledger& ledger = record_of(call.grid()).ledger;
  const bool first = std::exchange(first_pass_, false);
  const bool built = options.wait_for_devices || !builds_.empty();
  ledger.expect(built ? HUGE_VAL : static_cast<double>(passes));
  const bool wanted = ledger.wants_to_split(work);
  lock.unlock();
  // The first is examined even if it is too short, so that the log says what stands in the way.
  if (!first && !wanted) return std::nullopt;
  Operands operands = examine(call);
  if (first && options.wait_for_devices) return prepare(call, std::move(operands), true);
  lock.lock();
  if (!wanted || !ledger.repays(work, copying_seconds(operands))) return std::nullopt;
  const bool awaited =
      options.wait_for_devices || ledger.alone_seconds(work) > seconds_worth_waiting;
  lock.unlock();
  if (!awaited && sides_.builds->under_way > 0) return std::nullopt;
  return prepare(call, std::move(operands), awaited);
}

void SharedKernel::heed(const SplitResult& result) {
  if (!result.refusal.empty()) warn(result.refusal);
  if (result.hazard.empty()) return;
  warn(result.hazard);
  const std::lock_guard lock(mutex_);
  hazard_ = result.hazard;
  always_whole_ = true;
}

void SharedKernel::rehearse(const SplitJob& job) {
  const std::lock_guard splitting(sides_.splitting);
  const std::string hazard = job.rehearsals->before_pass(sides_, job, *source_);
  if (hazard.empty()) return;
  heed({.hazard = hazard});
  throw Unfit(hazard);
}

PassStats SharedKernel::run_split_pass(const SplitJob& job, Range items) {
  const Split split = runtime_.options.split;
  const bool automatic = split.policy == Split::Policy::automatic;
  const Grid& grid = job.call.grid();
  const std::lock_guard splitting(sides_.splitting);
  std::unique_lock lock(mutex_);
  Record& record = record_of(grid);
  lock.unlock();
  record.policy.confine(std::ranges::any_of(job.call.arguments(), is_role));
  const double planned = 100 * record.policy.share();
  const std::unique_ptr<Policy> other = automatic ? nullptr : make_policy(split);
  SplitResult result = run_split(sides_, job, items, automatic ? record.policy : *other,
                                 split.policy == Split::Policy::fixed);
  heed(result);
  if (automatic) result.stats.planned_share = planned;
  lock.lock();
  if (!result.refusal.empty()) {
    record.ledger.put_off(grid.work_items());
  } else if (result.times && items.size() == grid.items() && record.ledger.timed()) {
    record.ledger.ran_split(grid.work_items(), *result.times);
  }
  return std::move(result.stats);
}

PassStats SharedKernel::run_pass(const Call& call, Range items, cl_kernel whole,
                                 cl_command_queue queue, std::size_t passes) {
  const Grid& grid = call.grid();
  const bool partial = items.size() < grid.items();
  const double called = runtime_.now();
  double start = called;
  bool obstructed = false;
  try {
    const std::optional<SplitJob> job =
        partial ? prepare(call, examine(call), true) : choose(call, passes);
    if (job) rehearse(*job);
    start = runtime_.now();
    if (job) {
      PassStats stats = run_split_pass(*job, items);
      name_sides(stats, items, start);
      stats.startup_seconds = start - called;
      return stats;
    }
  } catch (const Unfit& obstacle) {
    if (partial) throw Error("the kernel " + name() + " can only run whole: " + obstacle.what());
    warn(obstacle.what());
    obstructed = true;
    start = runtime_.now();
  }

  // A build takes the CPU from a device that is one.
  const bool building = sides_.builds->under_way > 0;
  const Event launched = grid.launch_whole(queue, whole, {});
  drain(queue);
  confirm(launched);
  PassStats stats = whole_stats(grid, start);
  stats.startup_seconds = start - called;
  if (grid.work_items() == 0) return stats;
  const std::lock_guard lock(mutex_);
  Ledger& ledger = record_of(grid).ledger;
  if (!building || obstructed || !ledger.timed())
    ledger.ran_alone(grid.work_items(), stats.seconds);
  if (obstructed) ledger.put_off(grid.work_items());
  return stats;
}

void SharedKernel::name_sides(PassStats& stats, Range items, double start) const {
  stats.loop = name();
  stats.items = items.size();
  stats.start = start;
  stats.seconds = runtime_.now() - start;
  stats.sides.resize(2);
  stats.sides[0].name = "CPU";
  stats.sides[1].name = sides_.device->info().name;
  if (items.empty()) return;
  stats.device_share =
      100 * static_cast<double>(stats.sides[1].items) / static_cast<double>(items.size());
}

PassStats SharedKernel::whole_stats(const Grid& grid, double start) const {
  PassStats stats{.planned_share = 100, .sides = std::vector<SideStats>(2)};
  stats.sides[1].items = grid.items();
  stats.sides[1].launches = 1;
  name_sides(stats, {0, grid.items()}, start);
  stats.sides[1].busy_seconds = stats.seconds;
  if (runtime_.options.trace)
    stats.spans.push_back({Span::Kind::compute, 1, 0, {0, grid.items()}, start, stats.seconds});
  return stats;
}

PassStats SharedKernel::run(const Call& call, Range items, cl_kernel whole, cl_command_queue queue,
                            std::size_t passes) {
  runtime_.throw_if_cancelled();
  // First, since a wrong argument is an error, and no reason to run whole.
  call.give_to(whole);
  call.take_mirrors();
  PassStats stats = run_pass(call, items, whole, queue, passes);
  if (const std::lock_guard lock(mutex_); runtime_.options.verbosity > 0)
    runtime_.log_pass(stats, logged_share_);
  runtime_.deliver_log();
  if (runtime_.options.on_pass) runtime_.options.on_pass(stats);
  return stats;
}

}  // namespace coexec::detail
