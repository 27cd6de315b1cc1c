#include "runtime/share/rehearsal.hpp"

#include <bit>

#include "runtime/share/agreement.hpp"
#include "runtime/share/dry_run.hpp"

namespace coexec::detail {
namespace {

/// Where each sample starts, in sixteenths. The edges of a range are seldom typical.
constexpr std::array<std::size_t, 4> sample_starts{8, 12, 4, 14};

Range sample_of(const Grid& grid, std::size_t sixteenth) {
  const std::size_t grains = divide_up(grid.items(), grid.grain());
  const std::size_t first = grains * sixteenth / 16;
  return {first * grid.grain(),
          std::min(grid.items(), (first + divide_up(grains, 16)) * grid.grain())};
}

bool names_type(const KernelSource& source, std::string_view type) {
  return std::ranges::any_of(source.reached(), [type](std::string_view word) {
    if (word.starts_with("convert_") || word.starts_with("as_"))
      word.remove_prefix(word.find('_') + 1);
    return word.substr(0, word.find_first_of("0123456789")) == type;
  });
}

}  // namespace

std::string Rehearsals::before_pass(Sides& sides, const SplitJob& job, const KernelSource& source) {
  const std::size_t pass = passes_ + 1;
  const auto attempt = static_cast<std::size_t>(std::countr_zero(pass));
  const bool due = !convinced_ && std::has_single_bit(pass) && attempt < sample_starts.size();
  std::string hazard = due ? rehearse(sides, job, source, sample_starts[attempt]) : "";
  passes_ = pass;
  return hazard;
}

std::string Rehearsals::rehearse(Sides& sides, const SplitJob& job, const KernelSource& source,
                                 std::size_t sixteenth) {
  const Range sample = sample_of(job.call.grid(), sixteenth);
  const DryRun dry(sides, job);
  SplitResult result;
  const auto cpu_ran = [&] { return result.stats.sides[cpu_side].items > 0; };
  DryRun::Contents cpu = dry.split(sample, 0, result);
  // That may only have shown that a buffer is not read-only.
  if (!cpu_ran() && result.refusal.empty()) cpu = dry.split(sample, 0, result);
  if (!cpu_ran())
    throw Unfit(result.refusal.empty() ? "its sample did not run on the CPU" : result.refusal);
  const DryRun::Contents device = dry.split(sample, 100, result);

  const bool doubles = names_type(source, "double");
  const bool floats =
      doubles || names_type(source, "float") || names_type(source, "half") || source.hides_names();
  const double part =
      static_cast<double>(sample.size()) / static_cast<double>(job.call.grid().items());
  for (std::size_t i = 0; i < cpu.size(); ++i) {
    const std::size_t argument = job.operands[i].arguments[0];
    const Parameter& parameter = job.on_cpu->parameters[argument];
    const Arithmetic arithmetic{parameter.unit, parameter.real, floats || parameter.real, doubles};
    const std::string_view before = text_of(dry.before()[i]);
    convinced_ |= text_of(device[i]) != before;
    if (agree_loosely(before, text_of(device[i]), text_of(cpu[i]), arithmetic, part)) continue;
    return fmt::format("on a sample of its work-groups, {} gives argument {} other values",
                       sides.cpu->info().platform, argument);
  }
  return {};
}

}  // namespace coexec::detail
