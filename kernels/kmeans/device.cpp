#include "kernels/kmeans/device.hpp"

#include "kernels/scorers/gpu/arithmetic_check.hpp"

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

/// For sums.cl.
std::string sum_options(const DeviceInfo& device, std::size_t spare_bytes, std::size_t words,
                        bool weighted) {
  return define("WEIGHTED", weighted) + define("ATOMICS64", device.atomics64) +
         define("LOCAL_WORDS", local_words(device, spare_bytes, words));
}

}  // namespace

ProgramShape assign_shape(ProgramShape shape, bool weighted) {
  // Enough for most data. Sums that need more, and then do not fit, are only slower.
  const std::size_t limbs = (shape.doubles ? 3 : 2) + (weighted ? 2 : 0);
  const std::size_t words = shape.base_rows * (limbs * (shape.dims + (weighted ? 1 : 0)) + 1);
  shape.job_options = [=](const DeviceInfo& device, std::size_t spare) {
    return sum_options(device, spare, words, weighted);
  };
  return shape;
}

DeviceBody seed_body(ProgramShape shape, bool weighted, const seed_cl::TryCandidates& kernel) {
  shape.job_options = [weighted, trials = shape.base_rows](const DeviceInfo& device,
                                                           std::size_t spare) {
    return define("GAIN_WORDS", ExactSum::word_count) + define("GAIN_BITS", ExactSum::word_bits) +
           define("GAIN_UNIT", ExactSum::lowest) +
           sum_options(device, spare, trials * ExactSum::word_count, weighted);
  };
  return chunk_kernel(seed_cl::source, kernel).tuned([shape](const DeviceInfo& device) {
    const auto tuning = std::make_shared<std::optional<Tuning>>();
    return Tuning{.enqueue = [=](const Launch& launch) {
      if (!*tuning)
        *tuning = shape.tuning(trusted({launch, {}}, device, shape.doubles), ScorerKind::lanes);
      launch.run(seed_cl::TryCandidates::name, **tuning, launch.items.size(), launch.arguments());
    }};
  });
}

DeviceBody assign_warm_up(const ProgramShape& shape, bool weighted) {
  return assign_body(assign_shape(shape, weighted),
                     {.rows = no_buffer, .base = no_buffer, .frame = no_buffer},
                     assign_cl::Assign{.base_may_underflow = 0,
                                       .cold = 0,
                                       .labels = no_buffer,
                                       .weights = no_buffer,
                                       .bits = 0U,
                                       .weight_at = 0U,
                                       .rows_at = 0U,
                                       .units = no_buffer,
                                       .changes = no_buffer,
                                       .bounds = no_buffer,
                                       .drift = no_buffer});
}

DeviceBody seed_warm_up(const ProgramShape& shape, bool weighted) {
  return seed_body(shape, weighted,
                   {.rows = no_buffer,
                    .weights = no_buffer,
                    .nearest = no_buffer,
                    .candidates = no_buffer,
                    .trials = 0U,
                    .candidates_may_underflow = 0,
                    .marks = no_buffer,
                    .gains = no_buffer});
}

}  // namespace coexec
