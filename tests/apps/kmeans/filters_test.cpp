// Each filter is chosen where it should be, and gives the bytes of the definition alone.
#include "apps/common/points.hpp"
#include "apps/kmeans/context.hpp"
#include "tests/apps/kmeans/case.hpp"
#include "tests/apps/kmeans/thread_ranks.hpp"
#include "tests/support/route.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

/// Too large for the reference, against which other tests hold `--kernel plain`.
template <Real T>
struct LargeFit {
  LargeFit(std::vector<T> rows, std::size_t dims, kmeans::Options chosen)
      : values(std::move(rows)), problem{rows_of(values, dims)}, options(std::move(chosen)) {
    kmeans::Options plain = options;
    plain.kernel = Kernel::plain;
    const kmeans::Result<T> fit = kmeans::fit(Runtime(on_cpu()), problem, plain);
    answer = {fit.centroids,
              {fit.labels.begin(), fit.labels.end()},
              fit.inertia,
              fit.iterations,
              fit.converged};
  }

  void expect(const Route& route, const Options& schedule = on_cpu()) const {
    expect_route(schedule, route,
                 [&](const Runtime& runtime) { expect_answer(answer, runtime, problem, options); });
  }

  std::vector<T> values;
  kmeans::Problem<T> problem;
  kmeans::Options options;
  Answer<T> answer;
};

class WideRows : public testing::Test {
 protected:
  void SetUp() override {
    if (byte_scorers().empty()) GTEST_SKIP() << "this processor has no 8-bit filter";
  }
};

kmeans::Options from_first(std::size_t k, std::size_t iterations) {
  return {.k = k, .init = kmeans::Init::first, .iterations = iterations};
}

TEST_F(WideRows, GiveTheReferencesBytesThroughEightBits) {
  const Case<float> job(Hazard::blobs, 200, 203, {.k = 24, .iterations = 9}, true);
  expect_route(on_cpu(), {"k-means\\+\\+ tries .* 8-bit"}, [&](const Runtime& runtime) {
    expect_answer(job.answer, runtime, job.problem, job.options);
  });
  on_every_target([&] { job.expect_on(on_cpu()); });
  Case<double>(Hazard::near_ties, 150, 99, {.k = 24, .iterations = 2}, false).expect_on(on_cpu());
}

TEST_F(WideRows, KeepElkansBoundsUnderAnySchedule) {
  const LargeFit<float> job(fading_data<float>(2000, 200, 150, 1), 200, from_first(100, 12));
  const Route route{"8-bit filter .* and Elkan's bounds"};
  Chooser choose(1);
  for (int turn = 0; turn < 4; ++turn) job.expect(route, choose.schedule(on_cpu()));
  job.expect(route, on_device(Split::fixed(40)));
  Options queued = on_device(Split::queue());
  queued.chunk = 64;
  job.expect({}, queued);
  LargeFit<double>(fading_data<double>(1000, 193, 150, 2), 193, from_first(300, 5)).expect(route);
}

TEST_F(WideRows, ArePackedInEachPassWhereMemoryIsShort) {
  Options schedule = on_cpu();
  schedule.host_memory = 1 << 16;
  LargeFit<float>(fading_data<float>(1500, 200, 150, 1), 200, from_first(400, 3))
      .expect({"8-bit filter \\([^)]*\\)$"}, schedule);
}

TEST_F(WideRows, GetAPrefixOnlyIfTheyHavePrincipalAxes) {
  constexpr std::size_t dims = 192;
  const LargeFit<float> job(fading_data<float>(6000, dims, 500, 1), dims, from_first(1000, 7));
  job.expect({"scores a prefix of 32 principal axes"});

  std::vector<float> even = job.values;
  for (std::size_t at = 0; at < even.size(); ++at)
    even[at] = static_cast<float>(Random(1).below(at, 999));
  Log log;
  Options schedule = log.listen(on_cpu());
  schedule.verbosity = 2;
  kmeans::fit<float>(Runtime(schedule), {rows_of(even, dims)}, from_first(1000, 7));
  EXPECT_THAT(log.details, testing::Contains(testing::HasSubstr("principal axes leaves")));
  EXPECT_THAT(log.details, testing::Each(testing::Not(testing::HasSubstr("scores a prefix"))));
}

TEST_F(WideRows, AreSeededThroughTheFilter) {
  kmeans::Options options{.k = 600, .init = kmeans::Init::plus_plus, .iterations = 0};
  LargeFit<float>(fading_data<float>(5000, 192, 300, 1), 192, options)
      .expect({"k-means\\+\\+ scores a prefix"});
  options.k = 70;
  for (const Hazard hazard : {Hazard::near_ties, Hazard::outliers, Hazard::tight_and_far}) {
    const LargeFit<float> job(hard_data<float>(hazard, 900, 40, 1), 40, options);
    job.expect({"tries .* 8-bit"});
    job.expect({"tries .* 8-bit"}, on_device(Split::fixed(50)));
  }
  options.init = kmeans::Init::parallel;
  options.k = 200;
  LargeFit<float>(fading_data<float>(3000, 128, 100, 1), 128, options)
      .expect({"labels rows.* 8-bit", "tries .* 8-bit"});
}

TEST_F(WideRows, AreSeededAlikeOnSeveralRanks) {
  const LargeFit<float> job(fading_data<float>(1000, 64, 50, 1), 64,
                            {.k = 60, .init = kmeans::Init::plus_plus, .iterations = 0});
  const std::array<Range, 3> parts{{{0, 610}, {610, 610}, {610, 1000}}};
  ThreadRank::run(parts.size(), [&](const Collective& ranks) {
    const Range own = parts[ranks.rank()];
    expect_route(
        on_cpu(), own.empty() ? Route() : Route{"tries .* 8-bit"}, [&](const Runtime& runtime) {
          kmeans::fit_each<float>(
              runtime, {job.problem.rows.slice(own)}, job.options, {&job.options.k, 1},
              [&](const auto& result) { EXPECT_EQ(result.centroids, job.answer.centroids); },
              {.ranks = ranks});
        });
  });
}

TEST_F(WideRows, ArePredictedThroughEightBits) {
  const std::vector<float> values = fading_data<float>(900, 128, 200, 1);
  const kmeans::Problem<float> problem{rows_of(values, 128), {}, {values.data(), 400, 128}};
  const auto plain = kmeans::predict(Runtime(on_cpu()), problem, {.kernel = Kernel::plain});
  expect_route(on_cpu(), {"8-bit filter"}, [&](const Runtime& runtime) {
    EXPECT_TRUE(std::ranges::equal(kmeans::predict(runtime, problem, {}).labels, plain.labels));
  });
}

TEST(Cliffs, YinyangBoundsServeNarrowRowsUnderAnySchedule) {
  const LargeFit<float> job(hard_data<float>(Hazard::blobs, 3000, 8, 1), 8, from_first(100, 25));
  const Route route{"16-bit filter and Yinyang bounds"};
  Chooser choose(1);
  on_every_target([&] { job.expect(route, choose.schedule(on_cpu())); });
  job.expect(route, on_device(Split::fixed(40)));
  Options queued = on_device(Split::queue());
  queued.chunk = 64;
  job.expect({}, queued);
}

TEST(Cliffs, ACodeInAColumnRescalesTheFilter) {
  LargeFit<float>(with_codes(hard_data<float>(Hazard::blobs, 6000, 8, 1), 8, 12), 8,
                  from_first(100, 40))
      .expect({"16-bit filter, rescaled"});
}

TEST(Cliffs, ClustersThatNoFilterSeesIntoAreLeftToTheDefinition) {
  LargeFit<float>(hard_data<float>(Hazard::tight_and_far, 4000, 20, 1), 20, from_first(100, 20))
      .expect({"through the definition alone"});
}

TEST(Cliffs, AFewPassesOverFewCentroidsRepayNoFilter) {
  const std::vector<float> values = hard_data<float>(Hazard::blobs, 2000, 8, 1);
  LargeFit<float>(values, 8, from_first(4, 3)).expect({"through the definition alone"});
  LargeFit<float>(values, 8, from_first(4, 100)).expect({"16-bit filter"});
}

TEST(Cliffs, VeryManyCentroidsInOneColumnGoIntoATree) {
  LargeFit<float>(hard_data<float>(Hazard::blobs, 20000, 1, 1), 1, from_first(4000, 3))
      .expect({"through a k-d tree"});
}

// The centroids start far apart, and are then all moved into the same two tiny clusters.
TEST(Cliffs, AFilterThatStopsDecidingIsDropped) {
  constexpr std::size_t dims = 20;
  std::vector<float> start = hard_data<float>(Hazard::blobs, 100, dims, 2);
  for (float& value : start) value *= 1e5;
  const std::vector<float> values =
      with_codes(hard_data<float>(Hazard::blobs, 4000, dims, 1), dims, 2);
  const kmeans::Problem<float> problem{rows_of(values, dims), {}, rows_of(start, dims)};
  kmeans::Options options{.k = 100, .iterations = 20, .kernel = Kernel::plain};
  const auto plain = kmeans::fit(Runtime(on_cpu()), problem, options);
  options.kernel = Kernel::automatic;
  expect_route(on_cpu(), {"16-bit filter and", "rescaled|the definition alone"},
               [&](const Runtime& runtime) {
                 EXPECT_EQ(kmeans::fit(runtime, problem, options).centroids, plain.centroids);
               });
}

}  // namespace
}  // namespace coexec::test
