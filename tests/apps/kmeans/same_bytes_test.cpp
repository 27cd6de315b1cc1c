// Whatever runs it, k-means gives the reference's bytes.
#include <cfenv>

#include "tests/apps/kmeans/case.hpp"
#include "tests/support/chooser.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/hard_data.hpp"
#include "tests/support/opencl_shim.hpp"
#include "tests/support/targets.hpp"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace coexec::test {
namespace {

using kmeans::Init;

template <Real T>
void vary_kernel(Chooser& choose, Case<T>& job) {
  job.options.kernel = choose.below(4) == 0 ? Kernel::plain : Kernel::automatic;
  job.options.prune = choose.below(4) != 0;
}

template <Real T>
void random_job_on_cpu(unsigned seed) {
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  Chooser choose(seed);
  const auto hazard = static_cast<Hazard>(seed % hazard_count);
  const std::size_t rows = 1 + choose.below(seed % 4 == 0 ? 1300 : 200);
  kmeans::Options options{
      .k = 1 + choose.below(std::min<std::size_t>(rows, seed % 3 == 0 ? 50 : 12)),
      .init = choose.any(std::array{Init::first, Init::random, Init::plus_plus, Init::parallel}),
      .seed = seed,
      .starts = 1 + choose.below(4) / 3,
      .max_iterations = choose.any(std::array{0U, 1U, 12U, 12U, 12U}),
      .tolerance = choose.any(std::array{0.0, 1e-4, 0.1})};
  if (choose.below(6) == 0) options.iterations = choose.below(8);
  const bool weighted = choose.below(3) == 0;
  if (!weighted && choose.below(5) == 0) options.sample = std::max(options.k, rows / 2);
  const std::size_t dims = choose.any(std::array{1, 2, 3, 5, 8, 17, 34});
  const bool has_directions =
      hazard == Hazard::blobs || hazard == Hazard::outliers || hazard == Hazard::near_ties;
  if (has_directions && choose.below(2) == 0) options.metric = Metric::cosine;
  // Too few tiny rows span too little, and are rightly refused.
  Case<T> job(hazard, hazard == Hazard::tiny || hazard == Hazard::wide_range ? rows + 100 : rows,
              dims, options, weighted);
  on_every_target([&] {
    vary_kernel(choose, job);
    job.expect_on(choose.schedule(on_cpu()));
  });
}

TEST(SameBytes, Float32OnEveryInstructionSet) {
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) random_job_on_cpu<float>(seed);
}

TEST(SameBytes, Float64OnEveryInstructionSet) {
  for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) random_job_on_cpu<double>(seed);
}

TEST(SameBytes, WhenMovesAreListedByCluster) {
  const Case<float> job(Hazard::blobs, 900, 40, {.k = 70, .init = Init::first}, true);
  job.expect_on(on_cpu(64));
  Options shared = on_device(Split::queue());
  shared.threads = 64;
  job.expect_shared(shared);
  shared.split = Split::fixed(50);
  EXPECT_GT(job.expect_on(shared), 0);
}

template <Real T>
void under_every_split(Hazard hazard, std::size_t dims, const kmeans::Options& options,
                       bool weighted) {
  SCOPED_TRACE(testing::Message() << "hazard " << static_cast<int>(hazard));
  Case<T> job(hazard, 700, dims, options, weighted);
  Chooser choose(options.seed);
  for (const Split split :
       {Split::fixed(37), Split::fixed(100), Split::queue(), Split::automatic()}) {
    for (const MemoryKind memory : memory_kinds()) {
      Options schedule = choose.schedule(on_device(split, memory));
      schedule.chunk = choose.any(std::array{7, 32, 100});
      if (choose.below(3) == 0) schedule.device = two_devices();
      vary_kernel(choose, job);
      job.expect_shared(schedule);
    }
  }
}

TEST(SameBytes, Float32UnderEverySplit) {
  under_every_split<float>(Hazard::blobs, 34, {.k = 10, .init = Init::plus_plus, .seed = 1}, false);
  under_every_split<float>(Hazard::near_ties, 3, {.k = 40, .init = Init::first, .seed = 2}, true);
  under_every_split<float>(Hazard::wide_range, 5, {.k = 3, .init = Init::parallel, .seed = 3},
                           true);
}

TEST(SameBytes, Float64UnderEverySplit) {
  under_every_split<double>(Hazard::far_offset, 9, {.k = 7, .init = Init::plus_plus, .seed = 5},
                            true);
  under_every_split<double>(Hazard::lattice, 2, {.k = 20, .init = Init::random, .seed = 6}, false);
}

TEST(SameBytes, OnAGpuWithNoDoublesDenormalsOrWideAtomics) {
  const ModestGpu gpu;
  for (const Hazard hazard : {Hazard::blobs, Hazard::tiny, Hazard::wide_range}) {
    SCOPED_TRACE(static_cast<int>(hazard));
    const Case<float> job(hazard, 600, 3, {.k = 40, .seed = 1}, hazard == Hazard::wide_range);
    for (const double share : {50, 100}) {
      Options schedule = on_device(Split::fixed(share));
      schedule.chunk = 32;
      Log log;
      EXPECT_GT(job.expect_on(log.listen(schedule)), 40 * 250);
      EXPECT_EQ(log.warnings, std::vector<std::string>());
    }
  }
}

TEST(SameBytes, AGpuWithNoDoublesSitsOutOfFloat64AndSaysSo) {
  const ModestGpu gpu;
  Log log;
  EXPECT_EQ(Case<double>(Hazard::blobs, 100, 3, {.k = 4}, false)
                .expect_on(log.listen(on_device(Split::fixed(50)))),
            0);
  ASSERT_EQ(log.warnings.size(), 1);
  EXPECT_TRUE(log.warnings[0].ends_with("sits out: it has no float64 arithmetic"));
}

TEST(SameBytes, AfterADeviceFailsAtAnyCall) {
  const Case<float> job(Hazard::lattice, 300, 2, {.k = 3, .max_iterations = 3}, false);
  Options schedule = caching(on_device(Split::fixed(60), MemoryKind::copy));
  schedule.chunk = 32;
  job.expect_on(schedule);
  for (std::size_t position = 0;; ++position) {
    const Fault fault(Fault::Kind::error, position);
    Log log;
    job.expect_on(log.listen(schedule));
    if (fault.struck() == nullptr) {
      EXPECT_GT(position, 50);
      break;
    }
    ASSERT_LE(log.warnings.size(), 1) << fault.struck();
  }
}

TEST(SameBytes, WhateverFloatModeTheCallerHasSet) {
  const Case<float> job(Hazard::tiny, 3000, 3, {.k = 5}, false);
  std::fenv_t saved;
  std::fegetenv(&saved);
  std::fesetround(FE_UPWARD);
#ifdef __SSE__
  constexpr unsigned flush_and_zero_denormals = 0x8040;
  _mm_setcsr(_mm_getcsr() | flush_and_zero_denormals);
#endif
  Options schedule = on_cpu();
  schedule.chunk = 32;
  job.expect_on(schedule);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetenv(&saved);
}

}  // namespace
}  // namespace coexec::test
