#include "runtime/share/plain_check.hpp"

#include "runtime/loop/comparison.hpp"
#include "runtime/share/dry_run.hpp"

namespace coexec::detail {
namespace {

std::vector<Mismatch> compare_splits(SharedKernel& shared, const SplitJob& job, cl_kernel kernel,
                                     double tolerance) {
  Sides& sides = shared.sides();
  const std::lock_guard splitting(sides.splitting);
  const DryRun dry(sides, job);
  DryRun::Contents plain;
  bool ran_on_cpu = false;
  std::map<std::size_t, Mismatch> found;
  for (const double percent : {50, 0}) {
    SplitResult result;
    const DryRun::Contents split = dry.split({0, job.call.grid().items()}, percent, result);
    shared.heed(result);
    ran_on_cpu = result.stats.sides[cpu_side].items > 0;
    if (plain.empty()) plain = dry.plain(kernel);
    for (std::size_t i = 0; i < split.size(); ++i) {
      const std::size_t argument = job.operands[i].arguments[0];
      const Parameter& parameter = job.on_cpu->parameters[argument];
      const bool in_units = plain[i].size() % parameter.unit == 0;
      const ElementType type{in_units ? parameter.unit : 1, in_units && parameter.real};
      const std::optional<std::size_t> at =
          first_difference(type, text_of(plain[i]), text_of(split[i]), tolerance);
      if (!at) continue;
      const std::string& cpu = sides.cpu->info().name;
      const std::string message = fmt::format(
          "argument {}, element {}: a plain launch gives {}, but with {}% on {} it is {}", argument,
          *at / type.bytes, show_element(type, text_of(plain[i]), *at), 100 - percent, cpu,
          show_element(type, text_of(split[i]), *at));
      found.try_emplace(argument, Mismatch{cpu, argument, 0, *at / type.bytes, message});
    }
  }
  const bool telling = !std::ranges::equal(plain, dry.before(), {}, text_of, text_of);
  if (found.empty() && telling && ran_on_cpu) job.rehearsals->waive();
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
