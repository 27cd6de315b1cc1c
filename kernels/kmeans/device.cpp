#include "kernels/kmeans/device.hpp"

namespace coexec {
namespace {

/// For sums.cl. A group gathers its sums in local memory if they fit.
std::string sum_options(const DeviceInfo& device, std::size_t spare_bytes, std::size_t words,
                        bool weighted) {
  return define("WEIGHTED", weighted) + define("ATOMICS64", device.atomics64) +
         define("LOCAL_WORDS", words * sizeof(Word) <= spare_bytes ? words : 0);
}

}  // namespace

ProgramShape assign_shape(ProgramShape shape, const SumLayout* sums, bool bounds) {
  shape.job_options = [](const DeviceInfo& /*device*/, std::size_t /*spare*/) {
    return define("BOUNDS", 0);
  };
  if (sums == nullptr) return shape;
  shape.job_options = [sums = *sums, bounds, k = shape.base_rows](const DeviceInfo& device,
                                                                  std::size_t spare) {
    return define("BOUNDS", bounds) + define("BITS", sums.bits) + define("LIMBS", sums.limbs) +
           define("WEIGHT_LIMBS", sums.weight_limbs) +
           sum_options(device, spare, k * sums.stride(), sums.weight_limbs > 0);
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
    return shape.tuning(device, ScorerKind::lanes);
  });
}

}  // namespace coexec
