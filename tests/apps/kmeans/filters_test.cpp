// Each filter is chosen where it should be, and gives the bytes of the definition alone.
#include <map>

#include "apps/common/points.hpp"
#include "apps/kmeans/context.hpp"
#include "tests/apps/kmeans/case.hpp"
#include "tests/apps/kmeans/thread_ranks.hpp"
#include "tests/support/route.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

using kmeans::Init;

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
  return {.k = k, .init = Init::first, .iterations = iterations};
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
  kmeans::Options options{.k = 600, .init = Init::plus_plus, .iterations = 0};
  LargeFit<float>(fading_data<float>(5000, 192, 300, 1), 192, options)
      .expect({"k-means\\+\\+ scores a prefix"});
  options.k = 70;
  LargeFit<float>(fading_data<float>(503, 400, 50, 1), 400, options).expect({"tries .* 8-bit"});
  for (const Hazard hazard : {Hazard::near_ties, Hazard::outliers, Hazard::tight_and_far}) {
    const LargeFit<float> job(hard_data<float>(hazard, 900, 40, 1), 40, options);
    job.expect({"tries .* 8-bit"});
    job.expect({"tries .* 8-bit"}, on_device(Split::fixed(50)));
  }
  options.init = Init::parallel;
  options.k = 200;
  LargeFit<float>(fading_data<float>(3000, 128, 100, 1), 128, options)
      .expect({"labels rows.* 8-bit", "tries .* 8-bit"});
}

TEST_F(WideRows, AreSeededAlikeOnSeveralRanks) {
  const LargeFit<float> job(fading_data<float>(1000, 64, 50, 1), 64,
                            {.k = 60, .init = Init::plus_plus, .iterations = 0});
  const std::array<Range, 3> parts{{{0, 610}, {610, 610}, {610, 1000}}};
  ThreadRank::run(parts.size(), [&](const Collective& ranks) {
    const Range own = parts[ranks.rank()];
    expect_route(
        on_cpu(), own.empty() ? Route() : Route{"tries .* 8-bit"}, [&](const Runtime& runtime) {
          kmeans::fit_each<float>(
              runtime, {job.problem.rows.slice(own), {}, {}}, job.options, {&job.options.k, 1},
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

template <Real T>
void random_large_fit(unsigned seed, std::map<std::string, int>& routes) {
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  Chooser choose(seed);
  const std::size_t dims = choose.any(std::array{2, 9, 34, 100, 195});
  const kmeans::Options options{
      .k = 24 + choose.below(130),
      .init = choose.any(std::array{Init::first, Init::random, Init::plus_plus, Init::parallel}),
      .seed = seed,
      .starts = 1 + choose.below(4) / 3,
      .tolerance = 1e-3,
      .prune = choose.below(5) != 0};
  // Denormals are slow, and the kernels' own tests have them.
  const auto hazard =
      choose.any(std::array{Hazard::blobs, Hazard::lattice, Hazard::near_ties, Hazard::far_offset,
                            Hazard::mixed_scales, Hazard::outliers, Hazard::tight_and_far});
  const std::size_t rows = 600 + choose.below(600);
  const LargeFit<T> job(dims > 100 && seed % 3 > 0 ? fading_data<T>(rows, dims, options.k, seed)
                                                   : hard_data<T>(hazard, rows, dims, seed),
                        dims, options);
  Log log;
  expect_answer(job.answer, Runtime(log.listen_closely(choose.schedule(on_cpu()))), job.problem,
                job.options);
  for (auto& [name, count] : routes) {
    count += std::ranges::any_of(log.details, [&, &name = name](const std::string& line) {
      return line.find(name) != std::string::npos;
    });
  }
}

TEST_F(WideRows, AndNarrowOnesGiveTheSameBytesWhateverIsChosen) {
  std::map<std::string, int> routes{{"Yinyang", 0}, {"Elkan", 0}, {"tries", 0}, {"definition", 0}};
  for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed)
    (seed % 4 > 0 ? random_large_fit<float> : random_large_fit<double>)(seed, routes);
  EXPECT_THAT(routes, testing::Each(testing::Pair(testing::_, testing::Ge(3))));
}

// The 16-bit copy of the first start leaves no room for 8 bits beside it.
TEST_F(WideRows, AreSeededThroughTheFilterInEveryStartWithinALimit) {
  constexpr std::size_t rows = 8000;
  constexpr std::size_t dims = 128;
  const std::vector<float> values = fading_data<float>(rows, dims, 50, 1);
  Log log;
  Options schedule = log.listen_closely(on_cpu());
  schedule.host_memory = 2 * rows * 3 * dims;
  kmeans::fit<float>(Runtime(schedule), {rows_of(values, dims)},
                     {.k = 40, .init = Init::plus_plus, .starts = 3});
  EXPECT_THAT(log.details, testing::Contains(testing::HasSubstr("through the 8-bit")).Times(3));
}

TEST(Cliffs, OnlyTheRowsAskedForAreListedAsOutOfRange) {
  const std::vector<float> values = with_codes(hard_data<float>(Hazard::blobs, 64, 2, 1), 2, 5);
  kmeans::PackedRows<float> packed(Runtime(on_cpu()), rows_of(values, 2),
                                   Quantiser<float>::fit({{0, 0}, 10}).value(), true);
  std::vector<std::uint32_t> out_of_range;
  std::vector<QuantisedWord> unused;
  packed.words({32, 41}, out_of_range, unused);
  EXPECT_THAT(out_of_range, testing::ElementsAre(3, 8));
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
