// A build keeps a device waiting, so jobs need few programs, and can build them before they start.
#include <gmock/gmock.h>

#include <coexec/knn.hpp>
#include <coexec/sort.hpp>

#include "apps/kmeans/seeding.hpp"
#include "kernels/kmeans/device_lloyd.hpp"
#include "kernels/kmeans/device_seeding.hpp"
#include "kernels/neighbours/device.hpp"
#include "kernels/sort/device.hpp"
#include "tests/apps/kmeans/case.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

/// The program that checks a driver's arithmetic, which a user builds only once.
constexpr std::size_t check_builds = 1;

std::size_t builds_for_a_range(std::size_t dims) {
  const std::vector<float> values = hard_data<float>(Hazard::blobs, 40, dims, 1);
  std::vector<std::size_t> ks(11);
  std::iota(ks.begin(), ks.end(), 2);
  const Fault meter;
  kmeans::fit_each<float>(Runtime(uncached(every_policy()[0])), {{values.data(), 40, dims}},
                          {.max_iterations = 1}, ks, [](const kmeans::Result<float>&) {});
  return meter.compilations() - check_builds;
}

void warm_up(const Runtime& runtime, DeviceBody body) {
  runtime
      .loop(
          0, [](Range) {}, std::move(body))
      .run();
}

/// Whether a job on this many rows has looked for devices by the time that it first reads one.
template <Real T, class Job>
bool opens_before_scanning(std::size_t count, Job job) {
  constexpr std::size_t dims = 64;
  const std::vector<T> values(count * dims);
  Options options = on_cpu(1);
  options.device = "auto";
  const Fault meter;
  {
    const Runtime runtime(options);
    runtime.cancel();
    EXPECT_THROW(job(runtime, Rows<T>{values.data(), count, dims}), Cancelled);
  }
  return meter.listings() > 0;
}

TEST(Builds, StartBeforeALargeJobScansItsRowsAndNeverForASmallOne) {
  const auto expect_by_size = []<Real T>(T /*type*/, auto job) {
    EXPECT_TRUE(opens_before_scanning<T>(50'000, job));
    EXPECT_FALSE(opens_before_scanning<T>(2000, job));
  };
  expect_by_size(1.0, [](const Runtime& runtime, Rows<double> rows) {
    kmeans::fit<double>(runtime, {rows}, {.k = rows.count / 10, .init = kmeans::Init::first});
  });
  expect_by_size(1.0F, [](const Runtime& runtime, Rows<float> rows) {
    kmeans::fit<float>(runtime, {rows},
                       {.k = rows.count / 4, .init = kmeans::Init::parallel, .iterations = 0});
  });
  expect_by_size(1.0F, [](const Runtime& runtime, Rows<float> rows) {
    kmeans::predict<float>(runtime, {rows, {}, rows}, {});
  });
  expect_by_size(1.0F, [](const Runtime& runtime, Rows<float> rows) {
    knn::search<float>(runtime, rows, {});
  });
}

TEST(Builds, AreFewForARangeOfK) {
  if (devices().at(std::stoul(device())).type == DeviceInfo::Type::cpu) {
    EXPECT_EQ(builds_for_a_range(3), 2);
  }
  const PretendGpu gpu;
  EXPECT_EQ(builds_for_a_range(3), 2);
  // At this width the sums outgrow first a little local memory, and then all of it.
  EXPECT_THAT(builds_for_a_range(160), testing::AllOf(testing::Gt(2), testing::Le(4)));
}

TEST(Builds, OfKmeansNeedOnlyTheShape) {
  const auto expect_ready = []<Real T>(T /*type*/, Kernel kernel, bool weighted) {
    constexpr std::size_t dims = 5;
    constexpr std::size_t k = 30;
    const Fault meter;
    Witness witness;
    const Runtime runtime = witness.watch(uncached(every_policy()[0]));
    ProgramShape shape{std::same_as<T, double>, dims, k, kernel};
    warm_up(runtime, assign_warm_up(shape, weighted));
    shape.base_rows = kmeans::trials_for(k);
    warm_up(runtime, seed_warm_up(shape, weighted));
    EXPECT_EQ(meter.compilations(), 2 + check_builds);

    // The second has more limbs than a GPU's program has room for in local memory.
    for (const auto& [hazard, init] : {std::pair{Hazard::lattice, kmeans::Init::parallel},
                                       {Hazard::wide_range, kmeans::Init::plus_plus}}) {
      const Case<T> job(hazard, 150, dims,
                        {.k = k, .init = init, .max_iterations = 2, .kernel = kernel}, weighted);
      expect_answer(job.answer, runtime, job.problem, job.options);
      kmeans::predict<T>(runtime, {job.problem.rows, job.weights, {job.values.data(), k, dims}},
                         job.options);
    }
    EXPECT_EQ(meter.compilations(), 2 + check_builds);
    EXPECT_GT(witness.on_devices, 0);
    EXPECT_THAT(witness.warnings, testing::IsEmpty());
  };
  expect_ready(1.0F, Kernel::automatic, true);
  const PretendGpu gpu;
  expect_ready(1.0, Kernel::automatic, false);
  expect_ready(1.0F, Kernel::tensor, false);
}

TEST(Builds, OfNeighboursNeedOnlyAboutHowManyRows) {
  constexpr std::size_t dims = 4;
  const std::vector<float> values = hard_data<float>(Hazard::blobs, 700, dims, 1);
  const auto expect_ready = [&](std::size_t queries, bool by_base) {
    const Fault meter;
    Witness witness;
    const Runtime runtime = witness.watch(uncached(every_policy()[0]));
    warm_up(runtime, neighbours_warm_up({.dims = dims, .base_rows = 1000}, by_base));
    EXPECT_EQ(meter.compilations(), 1 + check_builds);
    for (const std::size_t rows : {513, 531, 700})
      knn::search<float>(runtime, {values.data(), rows, dims}, {values.data(), queries, dims}, {});
    EXPECT_EQ(meter.compilations(), 1 + check_builds);
    EXPECT_GT(witness.on_devices, 0);
    EXPECT_THAT(witness.warnings, testing::IsEmpty());
  };
  expect_ready(260, false);
  const PretendGpu gpu;
  expect_ready(260, false);
  expect_ready(2, true);
}

TEST(Builds, OfASortNeedOnlyTheRecordsWidth) {
  const std::vector<float> values = hard_data<float>(Hazard::blobs, 5000, 1, 1);
  std::vector<float> sorted(values.size());
  const Fault meter;
  Witness witness;
  const Runtime runtime = witness.watch(uncached(every_policy()[0]));
  warm_up(runtime, sort_warm_up(sizeof(float)));
  EXPECT_EQ(meter.compilations(), 1 + check_builds);
  sort::values<float>(runtime, values, sorted, {});
  EXPECT_TRUE(std::ranges::is_sorted(sorted));
  EXPECT_EQ(meter.compilations(), 1 + check_builds);
  EXPECT_GT(witness.on_devices, 0);
  EXPECT_THAT(witness.warnings, testing::IsEmpty());
}

}  // namespace
}  // namespace coexec::test
