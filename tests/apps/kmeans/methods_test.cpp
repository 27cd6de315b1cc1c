// Refining, the hierarchy, the cap and mini-batches give the reference's bytes, whatever runs them.
#include "apps/kmeans/context.hpp"
#include "tests/apps/kmeans/case.hpp"
#include "tests/apps/kmeans/thread_ranks.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/opencl_shim.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

enum class Method { refine, hierarchical, max_size, batch, all_but_batch };

std::ostream& operator<<(std::ostream& out, Method method) {
  constexpr std::array names{"Refine", "Hierarchical", "MaxSize", "Batch", "Together"};
  return out << names.at(static_cast<std::size_t>(method));
}

kmeans::Options using_method(Method method, kmeans::Options options, std::size_t rows) {
  const bool all = method == Method::all_but_batch;
  options.refine = all || method == Method::refine;
  options.hierarchical = all || method == Method::hierarchical;
  if (all || method == Method::max_size)
    options.max_size = (rows + options.k - 1) / options.k * (4 + options.seed / 8 % 2) / 4;
  if (method == Method::batch) options.batch = std::array{9, 40, 100, 5000}[options.seed / 8 % 4];
  return options;
}

template <Real T>
void random_method_on_cpu(Method method, unsigned seed) {
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  using enum kmeans::Init;
  Chooser choose(seed);
  const auto hazard = static_cast<Hazard>(seed % hazard_count);
  // Too few tiny rows span too little, and are rightly refused.
  const bool many = hazard == Hazard::tiny || hazard == Hazard::wide_range;
  const std::size_t rows = 1 + choose.below(seed % 3 == 0 ? 300 : 60) + (many ? 100 : 0);
  kmeans::Options options{
      .k = 1 + choose.below(std::min<std::size_t>(rows, seed % 2 == 0 ? 70 : 9)),
      .init = choose.any(std::array{first, random, plus_plus, plus_plus}),
      .seed = seed,
      .starts = 1 + choose.below(4) / 3,
      .max_iterations = choose.any(std::array{0U, 1U, 6U, 6U, 6U}),
      .tolerance = choose.any(std::array{0.0, 1e-4, 0.1})};
  if (choose.below(6) == 0) options.iterations = choose.below(5);
  const bool weighted = choose.below(3) == 0;
  if (!weighted && method != Method::batch && choose.below(5) == 0)
    options.sample = std::max(options.k, rows / 2);
  if (options.sample == rows) options.sample = 0;
  const bool has_directions =
      hazard == Hazard::blobs || hazard == Hazard::outliers || hazard == Hazard::near_ties;
  if (has_directions && choose.below(2) == 0) options.metric = Metric::cosine;
  Case<T> job(hazard, rows, choose.any(std::array{1, 2, 3, 8, 17}),
              using_method(method, options, rows), weighted);
  job.options.kernel = choose.below(4) == 0 ? Kernel::plain : Kernel::automatic;
  on_every_target([&] { job.expect_on(choose.schedule(on_cpu())); });
}

/// One rank's part of a job.
kmeans::Result<float> fit_rows(const Case<float>& job, Range own, const kmeans::Context& context) {
  const std::span weights(job.weights);
  const kmeans::Problem<float> part{
      job.problem.rows.slice(own),
      weights.empty() ? weights : weights.subspan(own.begin, own.size())};
  kmeans::Result<float> only;
  kmeans::fit_each<float>(
      Runtime(on_cpu()), part, job.options, {&job.options.k, 1},
      [&](kmeans::Result<float> result) { only = std::move(result); }, context);
  return only;
}

void expect_rows(const Case<float>& job, Range own, const kmeans::Context& context) {
  const kmeans::Result<float> result = fit_rows(job, own, context);
  EXPECT_EQ(result.centroids, job.answer.centroids);
  EXPECT_TRUE(std::ranges::equal(result.labels,
                                 std::span(job.answer.labels).subspan(own.begin, own.size())));
  EXPECT_EQ(result.inertia, job.answer.inertia);
  EXPECT_EQ(result.iterations, job.answer.iterations);
  EXPECT_EQ(result.converged, job.answer.converged);
}

class Methods : public testing::TestWithParam<Method> {
 protected:
  static kmeans::Options with(const kmeans::Options& options, std::size_t rows) {
    return using_method(GetParam(), options, rows);
  }

  /// Those in which devices must take part.
  static std::vector<std::string> loops() {
    if (GetParam() == Method::refine) return {"assign"};
    if (GetParam() == Method::hierarchical) return {"probe", "cells"};
    if (GetParam() == Method::all_but_batch) return {"cells", "assign", "neighbours"};
    return {GetParam() == Method::batch ? "batch" : "neighbours"};
  }
};

TEST_P(Methods, GiveTheReferencesBytesOnHardData) {
  for (unsigned seed = 0; seed < 48 && !HasFailure(); ++seed)
    random_method_on_cpu<float>(GetParam(), seed);
  for (unsigned seed = 48; seed < 72 && !HasFailure(); ++seed)
    random_method_on_cpu<double>(GetParam(), seed);
}

TEST_P(Methods, GiveThemOnWideRows) {
  Case<float>(Hazard::blobs, 500, 200,
              with({.k = 40, .init = kmeans::Init::random, .seed = 16, .max_iterations = 2}, 500),
              false)
      .expect_on(on_cpu());
}

TEST_P(Methods, GiveThemUnderEverySplit) {
  const Case<float> job(
      Hazard::near_ties, 700, 3,
      with({.k = 40, .init = kmeans::Init::first, .seed = 16, .max_iterations = 3}, 700), true);
  Chooser choose(1);
  for (const MemoryKind memory : memory_kinds()) {
    for (const Split split :
         {Split::fixed(37), Split::fixed(100), Split::queue(), Split::automatic()}) {
      Options schedule = choose.schedule(on_device(split, memory));
      schedule.chunk = 32;
      job.expect_on(schedule);
    }
  }
  Options schedule = on_device(Split::fixed(60));
  schedule.chunk = 32;
  std::map<std::string, std::size_t> on_devices;
  schedule.on_pass = [&](const PassStats& pass) {
    on_devices[pass.loop] += pass.items - pass.sides[0].items;
  };
  expect_answer(job.answer, Runtime(schedule), job.problem, job.options);
  for (const std::string& loop : loops()) EXPECT_GT(on_devices[loop], 0) << loop;
}

TEST_P(Methods, GiveThemOnAnyRanks) {
  for (const Hazard hazard : {Hazard::blobs, Hazard::lattice}) {
    const Metric metric = hazard == Hazard::blobs ? Metric::cosine : Metric::euclidean;
    const Case<float> job(hazard, 400, 3,
                          with({.k = 33, .seed = 16, .max_iterations = 5, .metric = metric}, 400),
                          hazard == Hazard::blobs);
    for (const std::vector<std::size_t>& cuts :
         {std::vector<std::size_t>{0, 150, 400}, {0, 0, 7, 399, 400}}) {
      ThreadRank::run(cuts.size() - 1, [&](const Collective& ranks) {
        expect_rows(job, {cuts[ranks.rank()], cuts[ranks.rank() + 1]}, {.ranks = ranks});
      });
    }
  }
}

TEST_P(Methods, GiveThemFromEverySnapshot) {
  const Case<float> job(Hazard::blobs, 300, 2,
                        with({.k = 30, .seed = 16, .starts = 2, .max_iterations = 8}, 300), true);
  std::vector<kmeans::Snapshot> snapshots;
  fit_rows(job, {0, 300},
           {.on_snapshot = [&](kmeans::Snapshot one) { snapshots.push_back(std::move(one)); }});
  std::set<kmeans::Stage> stages;
  for (std::size_t at = 0; at < snapshots.size(); ++at) {
    stages.insert(snapshots[at].stage);
    std::size_t later = 0;
    expect_rows(job, {0, 300},
                {.resume = snapshots[at], .on_snapshot = [&](const auto& /*one*/) { ++later; }});
    EXPECT_EQ(later, snapshots.size() - at) << "it did not go on from snapshot " << at;
  }
  EXPECT_EQ(stages.size(), 1 + (job.options.refine ? 2 : 0) + (job.options.max_size > 0 ? 1 : 0));
}

TEST_P(Methods, GiveThemOnFloat16Rows) {
  // Small whole numbers, from 1, as float16 has them.
  const std::array<std::uint16_t, 6> bits{0x3c00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600};
  Chooser choose(3);
  std::vector<std::uint16_t> halves;
  std::vector<float> values;
  while (values.size() < 400 * 3) {
    values.push_back(static_cast<float>(1 + choose.below(bits.size())));
    halves.push_back(bits.at(static_cast<std::size_t>(values.back()) - 1));
  }
  const kmeans::Options options = with({.k = 40,
                                        .init = kmeans::Init::random,
                                        .seed = 16,
                                        .max_iterations = 3,
                                        .metric = Metric::cosine},
                                       400);
  const Answer<float> answer = reference<float>({{values.data(), 400, 3}}, options);
  for (const Options& schedule : {on_cpu(), on_device(Split::fixed(50))}) {
    kmeans::fit_each<float>(Runtime(schedule), {{halves.data(), 400, 3, Storage::float16}, {}, {}},
                            options, {&options.k, 1},
                            [&](const kmeans::Result<float>& result) {
                              EXPECT_EQ(result.centroids, answer.centroids);
                              EXPECT_TRUE(std::ranges::equal(result.labels, answer.labels));
                            },
                            {});
  }
}

INSTANTIATE_TEST_SUITE_P(, Methods,
                         testing::Values(Method::refine, Method::hierarchical, Method::max_size,
                                         Method::batch, Method::all_but_batch),
                         testing::PrintToStringParamName());

// Half of the rows are one row, so the auction must close clusters, and call few rows at a time.
TEST(Cap, PlacesAHerdOfRowsThatAreAlike) {
  std::vector<float> values = hard_data<float>(Hazard::blobs, 600, 2, 1);
  for (std::size_t row = 0; row < 600; row += 2) values[2 * row] = values[2 * row + 1] = 0;
  const kmeans::Problem<float> problem{{values.data(), 600, 2}};
  const kmeans::Options options{.k = 100, .max_iterations = 1, .max_size = 6};
  const Answer<float> answer = reference(problem, options);
  ThreadRank::run(2, [&](const Collective& ranks) {
    const Range own = ranks.rank() == 0 ? Range{0, 100} : Range{100, 600};
    kmeans::fit_each<float>(
        Runtime(on_cpu()), {problem.rows.slice(own), {}, {}}, options, {&options.k, 1},
        [&](const kmeans::Result<float>& result) {
          EXPECT_EQ(result.centroids, answer.centroids);
          EXPECT_TRUE(std::ranges::equal(result.labels,
                                         std::span(answer.labels).subspan(own.begin, own.size())));
        },
        {.ranks = ranks});
  });
}

TEST(Hierarchy, RunsOnAGpuWithNoDenormals) {
  const ModestGpu gpu;
  const Case<float> job(Hazard::tiny, 600, 3,
                        {.k = 40, .init = kmeans::Init::first, .hierarchical = true}, false);
  Witness witness;
  witness.loop = "cells";
  witness.expect_devices_in(on_device(Split::fixed(100)), [&](const Runtime& runtime) {
    expect_answer(job.answer, runtime, job.problem, job.options);
  });
}

TEST(Kernels, OfAHierarchy) {
  const Case<float> job(
      Hazard::blobs, 37, 5,
      {.k = 6, .init = kmeans::Init::first, .iterations = 2, .hierarchical = true}, false);
  EXPECT_GT(job.expect_on(every_policy()[0]), 0);
}

TEST(Hierarchy, RunsInFloat64OnADevice) {
  const Case<double> job(Hazard::lattice, 500, 40,
                         {.k = 30, .init = kmeans::Init::first, .hierarchical = true}, false);
  Witness witness;
  witness.loop = "cells";
  witness.expect_devices_in(on_device(Split::fixed(100)), [&](const Runtime& runtime) {
    expect_answer(job.answer, runtime, job.problem, job.options);
  });
}

TEST(Hierarchy, HasSeveralSlabsOfRows) {
  Case<float>(Hazard::blobs, 2500, 2, {.k = 9, .hierarchical = true}, true)
      .expect_on(on_device(Split::fixed(50)));
}

TEST(Hierarchy, OutlivesADeviceThatFails) {
  const Case<float> job(Hazard::blobs, 300, 2,
                        {.k = 12, .init = kmeans::Init::first, .hierarchical = true}, false);
  Options schedule = caching(on_device(Split::fixed(60), MemoryKind::copy));
  schedule.chunk = 32;
  job.expect_on(schedule);
  for (std::size_t position = 0;; position += 7) {
    const Fault fault(Fault::Kind::error, position);
    Log log;
    job.expect_on(log.listen(schedule));
    if (fault.struck() != nullptr) continue;
    EXPECT_GT(position, 50);
    break;
  }
}

TEST(MiniBatches, StartFromRefinedSeedsIfTheRowsAreMany) {
  for (const Metric metric : {Metric::euclidean, Metric::cosine}) {
    Case<float>(Hazard::blobs, 3200, 3,
                {.k = 6, .max_iterations = 1, .metric = metric, .batch = 32},
                metric == Metric::cosine)
        .expect_on(on_cpu());
  }
}

// A device that narrows rows must not keep them from one batch to the next.
TEST(MiniBatches, AreNarrowedAfreshOnADevice) {
  Case<float>(Hazard::blobs, 600, 48,
              {.k = 40,
               .init = kmeans::Init::first,
               .iterations = 1,
               .kernel = Kernel::tensor,
               .batch = 200},
              false)
      .expect_on(on_device(Split::fixed(100)));
}

template <Real T>
void expect_stream(unsigned seed) {
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  Chooser choose(seed);
  const kmeans::Options options{.k = 1 + choose.below(40),
                                .seed = seed,
                                .metric = seed % 2 == 0 ? Metric::cosine : Metric::euclidean};
  const std::vector<T> values =
      hard_data<T>(seed % 3 == 0 ? Hazard::outliers : Hazard::blobs, 500, 5, seed);
  std::vector<T> weights(500);
  for (T& weight : weights) weight = static_cast<T>(1 + choose.below(5)) / 3;
  const Rows<T> all{values.data(), 500, 5};
  std::vector<kmeans::Problem<T>> batches;
  for (Range rows{0, 60}; rows.end <= 500; rows = {rows.end, rows.end + 1 + choose.below(80)})
    batches.push_back(
        {all.slice(rows), std::span(weights).subspan(rows.begin, choose.below(2) * rows.size())});
  if (seed % 4 < 2) batches[0].start = all.slice({400, 400 + options.k});

  const Runtime runtime(choose.schedule(on_cpu()));
  kmeans::Result<T> model;
  for (const kmeans::Problem<T>& batch : batches)
    kmeans::partial_fit(runtime, batch, options, model);
  const Answer<T> answer = reference_stream<T>(batches, options);
  EXPECT_EQ(model.centroids, answer.centroids);
  EXPECT_TRUE(std::ranges::equal(model.labels, answer.labels));
  EXPECT_EQ(model.inertia, answer.inertia);
  EXPECT_EQ(model.seen.batches, batches.size());
}

TEST(MiniBatches, ThatTheCallerBringsGiveTheReferencesBytes) {
  for (unsigned seed = 0; seed < 16; ++seed) expect_stream<float>(seed);
  for (unsigned seed = 16; seed < 24; ++seed) expect_stream<double>(seed);
}

}  // namespace
}  // namespace coexec::test
