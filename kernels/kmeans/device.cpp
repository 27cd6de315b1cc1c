#include "kernels/kmeans/device.hpp"

namespace coexec {
namespace {

/// The room in local memory for about `words` words of sums. It has few sizes, since each is
/// another program. A GPU runs fewer groups the more that each takes, while a CPU loses nothing.
std::size_t local_words(const DeviceInfo& device, std::size_t spare_bytes, std::size_t words) {
  constexpr std::size_t few = 1024;
  const std::size_t spare = spare_bytes / sizeof(Word);
  if (device.type == DeviceInfo::Type::cpu) return spare;
  return words > spare ? 0 : words > few ? spare : std::min(few, spare);
}

/// For assign_narrow.cl.
_cl_mem* lists_for(const KernelLauncher& launcher, std::size_t rows) {
  return launcher->scratch(lists_scratch, (rows + 1) * list_bytes);
}

std::vector<KernelCall> search_calls(const KernelLauncher& launcher,
                                     const assign_cl::SearchOpen& search) {
  // The three kernels have the same parameters.
  const auto named = [&](const char* name, double work_items_a_row) {
    return KernelCall{name, launcher.bind(search).arguments, work_items_a_row};
  };
  std::vector calls{launcher.bind(assign_cl::ClearLists{.lists = search.lists}, 0)};
  if (launcher.value(search.bounds) != no_buffer && launcher.value(search.cold) == 0)
    calls.push_back(named(assign_cl::ListOpen::name, 1.0 / 8));
  calls.push_back(named(assign_cl::SearchOpen::name, 1));
  calls.push_back(named(assign_cl::SearchCrowded::name, 1));
  return calls;
}

}  // namespace

std::string sum_options(const DeviceInfo& device, std::size_t spare_bytes, std::size_t words,
                        bool weighted) {
  return define("WEIGHTED", weighted) + define("ATOMICS64", device.atomics64) +
         define("LOCAL_WORDS", local_words(device, spare_bytes, words));
}

ProgramShape assign_shape(ProgramShape shape, bool weighted) {
  // Enough for most data. Sums that need more, and then do not fit, are only slower.
  const std::size_t limbs = (shape.doubles ? 3 : 2) + (weighted ? 2 : 0);
  const std::size_t words = shape.base_rows * (limbs * (shape.dims + (weighted ? 1 : 0)) + 1);
  shape.job_options = [=](const DeviceInfo& device, std::size_t spare) {
    return sum_options(device, spare, words, weighted) + define("COSINE", scales_to_unit(device));
  };
  shape.best_two = true;
  return shape;
}

Calls assign_calls(const KernelLauncher& launcher, const assign_cl::Assign& kernel) {
  return [&launcher, kernel](ScorerKind kind, std::size_t rows) {
    if (kind != ScorerKind::tensor) return std::vector{launcher.bind(kernel)};
    const assign_cl::SearchOpen search{.cold = kernel.cold,
                                       .summing = 1,
                                       .labels = kernel.labels,
                                       .bounds = kernel.bounds,
                                       .drift = kernel.drift,
                                       .lists = lists_for(launcher, rows)};
    std::vector<KernelCall> calls = search_calls(launcher, search);
    calls.push_back(launcher.bind(assign_cl::SumMoves{.labels = kernel.labels,
                                                      .weights = kernel.weights,
                                                      .bits = kernel.bits,
                                                      .weight_at = kernel.weight_at,
                                                      .rows_at = kernel.rows_at,
                                                      .units = kernel.units,
                                                      .sums = kernel.changes,
                                                      .lists = search.lists},
                                  8));
    return calls;
  };
}

Calls measure_calls(const KernelLauncher& launcher, const assign_cl::Measure& kernel) {
  return [&launcher, kernel](ScorerKind kind, std::size_t rows) {
    if (kind != ScorerKind::tensor) return std::vector{launcher.bind(kernel)};
    std::vector<KernelCall> calls;
    if (launcher.value(kernel.cold) != 0 || launcher->items.empty()) {
      calls = search_calls(launcher, {.cold = 1,
                                      .summing = 0,
                                      .labels = kernel.labels,
                                      .bounds = no_buffer,
                                      .drift = no_buffer,
                                      .lists = lists_for(launcher, rows)});
    }
    calls.push_back(launcher.bind(assign_cl::MeasureLabelled{
        .labels = kernel.labels, .labels_out = kernel.labels_out, .distances = kernel.distances}));
    return calls;
  };
}

DeviceBody measure_body(const ProgramShape& shape, const Operands& in,
                        const assign_cl::Measure& kernel) {
  return scoring(
      "measure", assign_cl::source, arrays_of(in, kernel), shape,
      [=](const KernelLauncher& launcher, KernelSelector& selector) {
        Operands used = in;
        used.scored = launcher.value(kernel.cold) != 0;
        selector.run(launcher, used, measure_calls(launcher, kernel), {0, launcher->items.size()});
      });
}

}  // namespace coexec
