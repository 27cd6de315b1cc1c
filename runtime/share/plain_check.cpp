#include "runtime/share/plain_check.hpp"

#include "runtime/loop/comparison.hpp"
#include "runtime/schedule/policies.hpp"

namespace coexec::detail {
namespace {

using Contents = std::vector<std::string>;

Contents contents_of(const Operands& operands, cl_command_queue queue) {
  Contents contents;
  for (const Operand& operand : operands) {
    wait_for(enqueue("reading a buffer", nullptr, clEnqueueReadBuffer, queue, operand.buffer.get(),
                     CL_TRUE, 0, operand.bytes, contents.emplace_back(operand.bytes, 0).data()));
  }
  return contents;
}

/// Returns what `launch` leaves in the buffers, and puts back what they had `before`.
Contents outcome_of(const std::function<void()>& launch, const Operands& operands,
                    const Contents& before, cl_command_queue queue) {
  std::exception_ptr failure;
  try {
    launch();
  } catch (...) {
    failure = std::current_exception();
  }
  Contents after = contents_of(operands, queue);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (after[i] == before[i]) continue;
    wait_for(enqueue("writing a buffer", nullptr, clEnqueueWriteBuffer, queue,
                     operands[i].buffer.get(), CL_TRUE, 0, before[i].size(), before[i].data()));
  }
  if (failure) std::rethrow_exception(failure);
  return after;
}

std::vector<Mismatch> compare_splits(SharedKernel& shared, const SplitJob& job, cl_kernel kernel,
                                     double tolerance) {
  Sides& sides = shared.sides();
  cl_command_queue queue = sides.queue.get();
  const Grid& grid = job.call.grid();
  for (const Operand& operand : job.operands) {
    if ((operand.flags & CL_MEM_HOST_READ_ONLY) != 0)
      throw Unfit("the flags of one of its buffers keep the host from writing it");
  }
  const std::lock_guard splitting(sides.splitting);
  const Contents before = contents_of(job.operands, queue);
  const auto plainly = [&] {
    job.call.give_to(kernel);
    wait_for(grid.launch_whole(queue, kernel, {}));
  };
  const Contents plain = outcome_of(plainly, job.operands, before, queue);

  std::map<std::size_t, Mismatch> found;
  for (const double percent : {50, 0}) {
    const auto in_parts = [&] {
      job.call.take_mirrors();
      shared.heed(run_split(sides, job, {0, grid.items()}, *make_policy(Split::fixed(percent)),
                            true, true));
    };
    const Contents split = outcome_of(in_parts, job.operands, before, queue);
    for (std::size_t i = 0; i < split.size(); ++i) {
      const std::size_t argument = job.operands[i].arguments[0];
      const Parameter& parameter = job.on_cpu->parameters[argument];
      const bool in_units = plain[i].size() % parameter.unit == 0;
      const ElementType type{in_units ? parameter.unit : 1, in_units && parameter.real};
      const std::optional<std::size_t> at = first_difference(type, plain[i], split[i], tolerance);
      if (!at) continue;
      const std::string& cpu = sides.cpu->info().name;
      const std::string message = fmt::format(
          "argument {}, element {}: a plain launch gives {}, but with {}% on {} it is {}", argument,
          *at / type.bytes, show_element(type, plain[i], *at), 100 - percent, cpu,
          show_element(type, split[i], *at));
      found.try_emplace(argument, Mismatch{cpu, argument, 0, *at / type.bytes, message});
    }
  }
  std::vector<Mismatch> mismatches;
  for (auto& [argument, mismatch] : found) mismatches.push_back(std::move(mismatch));
  return mismatches;
}

}  // namespace

std::vector<Mismatch> compare_with_plain(SharedKernel& shared, const Call& call, cl_kernel kernel,
                                         double tolerance) {
  // A wrong argument is an error, and no reason to run whole.
  call.give_to(kernel);
  if (call.grid().work_items() == 0) return {};
  call.take_mirrors();
  try {
    return compare_splits(shared, *shared.prepare(call, shared.examine(call), true), kernel,
                          tolerance);
  } catch (const Unfit& obstacle) {
    shared.warn(obstacle.what());
    return {};
  }
}

}  // namespace coexec::detail
