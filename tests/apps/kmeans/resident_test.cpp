// A device that has all the rows runs whole iterations, and whole steps of seeding.
#include <gmock/gmock.h>

#include "apps/kmeans/context.hpp"
#include "tests/apps/kmeans/case.hpp"
#include "tests/support/opencl_shim.hpp"

namespace coexec::test {
namespace {

using kmeans::Init;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Options across_a_bus(double percent = 100) {
  Options options = on_device(Split::fixed(percent), MemoryKind::copy);
  options.patience = 600;
  return options;
}

/// What crosses between one pass of `loop` and the next, from its `skipped`th pass on.
template <Real T>
std::vector<Traffic> traffic_of(const Case<T>& job, Options options, const std::string& loop,
                                std::size_t skipped = 2) {
  const Fault meter;
  std::vector<Traffic> passes;
  options.on_pass = [&](const PassStats& pass) {
    if (pass.loop == loop) passes.push_back(meter.take_traffic());
  };
  expect_answer(job.answer, Runtime(options), job.problem, job.options);
  EXPECT_GT(passes.size(), skipped);
  return {passes.begin() + static_cast<std::ptrdiff_t>(std::min(skipped, passes.size())),
          passes.end()};
}

template <Real T>
std::vector<double> movements(const Case<T>& job, const Options& schedule, Log& log) {
  std::vector<double> found;
  kmeans::Options options = job.options;
  options.on_iteration = [&](const kmeans::Progress& now) { found.push_back(now.movement); };
  expect_answer(job.answer, Runtime(log.listen_closely(schedule)), job.problem, options);
  return found;
}

TEST(Resident, AnIterationIsAFewBytesAFewLaunchesAndOneWait) {
  const PretendGpu gpu;
  for (const auto& [kernel, launches] : {std::pair{Kernel::plain, 3}, {Kernel::tensor, 8}}) {
    const Case<float> job(Hazard::blobs, 900, 5,
                          {.k = 45, .init = Init::first, .iterations = 4, .kernel = kernel}, false);
    Options options = across_a_bus();
    options.chunk = 1024;
    // A slow device's centroids are fetched now and then.
    const Traffic least =
        std::ranges::min(traffic_of(job, options, "assign", 1), {}, &Traffic::read);
    EXPECT_EQ(least.written, 0);
    EXPECT_EQ(least.read, 192);
    EXPECT_EQ(least.launches, launches);
    EXPECT_EQ(least.waits, 1);
  }
}

TEST(Resident, ItsMovementHasTheHostsBits) {
  const auto expect_same = []<Real T>(T /*type*/, Hazard hazard, Metric metric, bool weighted) {
    const Case<T> job(hazard, 400, 5,
                      {.k = 6, .init = Init::first, .seed = 1, .iterations = 4, .metric = metric},
                      weighted);
    Log log;
    EXPECT_EQ(movements(job, across_a_bus(), log), movements(job, on_cpu(), log));
    EXPECT_THAT(log.warnings, IsEmpty());
    // The report alone comes back.
    EXPECT_THAT(traffic_of(job, across_a_bus(), "assign"),
                Contains(testing::Field(&Traffic::written, 0)));
  };
  for (const Hazard hazard :
       {Hazard::blobs, Hazard::far_offset, Hazard::mixed_scales, Hazard::tiny, Hazard::outliers}) {
    SCOPED_TRACE(static_cast<int>(hazard));
    expect_same(1.0F, hazard, Metric::euclidean, true);
    expect_same(1.0F, hazard, Metric::cosine, false);
    expect_same(1.0, hazard, Metric::cosine, false);
  }
  const ModestGpu modest;
  expect_same(1.0F, Hazard::tiny, Metric::euclidean, false);
}

TEST(Resident, WhatADeviceCannotUpdateIsLeftToTheHost) {
  const auto expect_on_host = [](const auto& job) {
    EXPECT_THAT(traffic_of(job, across_a_bus(), "assign"),
                Contains(testing::Field(&Traffic::written, testing::Gt(0))));
  };
  // Empty clusters, and sums of too many limbs.
  expect_on_host(
      Case<float>(Hazard::lattice, 400, 2, {.k = 12, .init = Init::first, .iterations = 3}, false));
  expect_on_host(Case<double>(Hazard::wide_range, 400, 5,
                              {.k = 6, .init = Init::first, .iterations = 4}, false));
  const ModestGpu no_doubles;
  expect_on_host(
      Case<float>(Hazard::blobs, 400, 5,
                  {.k = 6, .init = Init::first, .iterations = 4, .metric = Metric::cosine}, false));
}

TEST(Resident, AWrongUpdateOrDrawIsFoundOut) {
  const Case<float> job(Hazard::blobs, 400, 5, {.k = 6, .init = Init::plus_plus}, false);
  for (const auto& [from, to, why] :
       {std::tuple{"!is_zero(rest) | found >> 1", "1", "leaves the centroids to the host"},
        {"(size >> excess & 1)", "1", "leaves the centroids to the host"},
        {"report[3 + trial] = begin", "report[3 + trial] = begin / 2", "drew the wrong rows"}}) {
    const Sabotage sabotage(from, to);
    EXPECT_THAT(job.expect_shared(across_a_bus()).warnings, ElementsAre(HasSubstr(why))) << from;
  }
}

TEST(Resident, ALostDeviceCostsOnlyTime) {
  const Case<float> job(Hazard::blobs, 600, 5, {.k = 12, .init = Init::plus_plus, .iterations = 9},
                        true);
  Log unused;
  const std::vector<double> expected = movements(job, on_cpu(), unused);
  const Options options = caching(across_a_bus());
  job.expect_on(options);
  for (const Fault::Kind kind : {Fault::Kind::error, Fault::Kind::silent}) {
    for (std::size_t position = 0;; position += 7) {
      const Fault fault(kind, position);
      Log log;
      ASSERT_EQ(movements(job, options, log), expected) << position;
      if (fault.struck() == nullptr) break;
    }
  }
}

TEST(Resident, SoDoesOneThatIsLostBetweenPassesWhileItsLabelsAreStreamed) {
  Case<float> job(Hazard::blobs, 20'000, 2, {.k = 6, .init = Init::first, .iterations = 5}, false);
  Options options = across_a_bus();
  options.device_memory = 100'000;
  Log log;
  const Runtime runtime(log.listen_closely(options));
  job.options.on_iteration = [&](const kmeans::Progress& now) {
    if (now.iteration != 2) return;
    const Fault fault(Fault::Kind::error);
    const auto nothing = [](const Launch&) -> _cl_event* { return nullptr; };
    runtime
        .loop(
            1, [](Range) {}, Runtime::callback({}, nothing))
        .run();
  };
  expect_answer(job.answer, runtime, job.problem, job.options);
  EXPECT_THAT(log.details, Contains(HasSubstr("assign keeps to")));
  EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("continuing without it")));
}

TEST(Resident, SnapshotsHaveEachIterationsCentroids) {
  const Case<float> job(Hazard::blobs, 400, 5, {.k = 6, .init = Init::first, .iterations = 4},
                        false);
  const auto snapshots = [&](const Options& schedule) {
    std::vector<std::vector<double>> all;
    const auto keep = [&](const kmeans::Snapshot& now) { all.push_back(now.current.centroids); };
    kmeans::fit_each<float>(Runtime(schedule), job.problem, job.options, {&job.options.k, 1},
                            [](const kmeans::Result<float>&) {}, {.on_snapshot = keep});
    return all;
  };
  EXPECT_EQ(snapshots(across_a_bus()), snapshots(on_cpu()));
}

TEST(Resident, ADeviceThatSharesSendsOnlyTheSumsThatChanged) {
  constexpr std::size_t k = 150;
  constexpr std::size_t dims = 64;
  const Case<float> job(Hazard::blobs, 1500, dims, {.k = k, .init = Init::first, .tolerance = 0},
                        false);
  Options options = across_a_bus(50);
  // So little that the first pass's sums come back in several parcels.
  options.device_memory = 2 << 20;
  const std::vector<Traffic> passes = traffic_of(job, options, "assign", 0);
  constexpr std::size_t one_limb = k * dims * sizeof(std::int64_t);
  EXPECT_GT(passes.front().read, one_limb);
  EXPECT_LT(passes.back().read, one_limb / 10);
}

TEST(Resident, AStepOfSeedingSendsNothingOfTheRowsLength) {
  constexpr std::size_t rows = 40'000;
  const Case<float> job(Hazard::blobs, rows, 2, {.k = 6, .init = Init::plus_plus, .iterations = 0},
                        false);
  for (const Traffic& step : traffic_of(job, across_a_bus(), "seed", 1))
    EXPECT_LT(step.read + step.written, rows / 8);
}

TEST(Resident, DrawsAreTheDefinitionsOnHardData) {
  for (int hazard = 0; hazard < hazard_count; ++hazard) {
    SCOPED_TRACE(hazard);
    const kmeans::Options options{
        .k = 20, .init = Init::plus_plus, .seed = static_cast<unsigned>(hazard), .iterations = 0};
    // The lattice has fewer distinct rows than k.
    Log log;
    const Options schedule = log.listen_closely(across_a_bus());
    Case<float>(static_cast<Hazard>(hazard), 1300, 2, options, true).expect_on(schedule);
    Case<double>(static_cast<Hazard>(hazard), 1300, 2, options, true).expect_on(schedule);
    EXPECT_THAT(log.details, Contains(HasSubstr("seed keeps to")));
    EXPECT_THAT(log.warnings, testing::Each(HasSubstr("clusters have no rows")));
  }
}

}  // namespace
}  // namespace coexec::test
