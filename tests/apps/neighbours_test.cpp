// Nearest neighbours and outliers against a full search by the definition.
#include <gmock/gmock.h>

#include <coexec/knn.hpp>
#include <coexec/outliers.hpp>

#include "tests/support/chooser.hpp"
#include "tests/support/exact.hpp"
#include "tests/support/hard_data.hpp"
#include "tests/support/opencl_shim.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

using outliers::Score;
using testing::ElementsAre;
using testing::ElementsAreArray;

template <Real T>
std::vector<std::pair<T, std::size_t>> nearest(Rows<T> base, std::span<const T> query,
                                               std::size_t k, std::size_t self) {
  std::vector<std::pair<T, std::size_t>> all;
  for (std::size_t row = 0; row < base.count; ++row) {
    T sum = 0;
    for (std::size_t j = 0; j < base.dims; ++j)
      sum = std::fma(query[j] - base[row][j], query[j] - base[row][j], sum);
    if (row != self) all.emplace_back(sum, row);
  }
  std::ranges::partial_sort(all, all.begin() + static_cast<std::ptrdiff_t>(k));
  all.resize(k);
  return all;
}

/// With no queries, the base is searched against itself.
template <Real T>
struct KnnCase {
  KnnCase(Hazard hazard, std::size_t rows, std::size_t count, std::size_t dims, std::size_t k,
          unsigned seed = 1)
      : values(hard_data<T>(hazard, rows + count, dims, seed)),
        base{values.data(), rows, dims},
        queries{values.data() + rows * dims, count, dims},
        k(k) {
    for (std::size_t query = 0; query < (count > 0 ? count : rows); ++query) {
      for (const auto& [distance, row] :
           nearest(base, (count > 0 ? queries : base)[query], k, count > 0 ? rows : query)) {
        indices.push_back(static_cast<std::int64_t>(row));
        distances.push_back(std::sqrt(distance));
      }
    }
  }

  void expect_on(const Runtime& runtime, Kernel kernel = Kernel::automatic) const {
    const knn::Options options{.k = k, .kernel = kernel};
    const auto found = queries.count > 0 ? knn::search(runtime, base, queries, options)
                                         : knn::search(runtime, base, options);
    EXPECT_TRUE(std::ranges::equal(found.indices, indices));
    const auto [ours, right] = std::ranges::mismatch(found.distances, distances);
    EXPECT_TRUE(right == distances.end())
        << *ours << " is not " << *right << " at " << right - distances.begin();
  }

  std::vector<T> values;
  Rows<T> base;
  Rows<T> queries;
  std::size_t k;
  std::vector<std::int64_t> indices;
  std::vector<T> distances;
};

template <Real T>
struct OutlierCase {
  OutlierCase(Hazard hazard, std::size_t count, std::size_t dims, const outliers::Options& options)
      : values(hard_data<T>(hazard, count, dims, options.seed)),
        rows{values.data(), count, dims},
        options(options) {
    std::vector<std::tuple<double, std::size_t, double>> all;
    for (std::size_t row = 0; row < count; ++row) {
      const auto list = nearest(rows, rows[row], options.k, row);
      mpq_class sum;
      for (const auto& neighbour : list) sum += std::sqrt(neighbour.first);
      const double mean = rounded<double>(sum / options.k);
      const bool kth = options.score == Score::kth;
      all.emplace_back(kth ? -list.back().first : -mean, row,
                       kth ? std::sqrt(list.back().first) : mean);
    }
    std::ranges::sort(all);
    all.resize(std::min(count, options.top));
    for (const auto& [key, row, score] : all) expected.emplace_back(row, score);
  }

  void expect_on(const Runtime& runtime, Kernel kernel = Kernel::automatic) const {
    outliers::Options chosen = options;
    chosen.kernel = kernel;
    std::vector<std::pair<std::size_t, double>> found;
    for (const auto [row, score] : outliers::find(runtime, rows, chosen).outliers)
      found.emplace_back(row, score);
    EXPECT_EQ(found, expected);
  }

  std::vector<T> values;
  Rows<T> rows;
  outliers::Options options;
  std::vector<std::pair<std::size_t, double>> expected;
};

template <Real T>
void random_jobs_on_cpu(unsigned seed) {
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  Chooser choose(seed);
  const auto hazard = static_cast<Hazard>(seed % hazard_count);
  const std::size_t rows = 120 + choose.below(seed % 4 == 0 ? 1500 : 300);
  const std::size_t dims = choose.any(std::array{1, 2, 3, 8, 17});
  const std::size_t k = 1 + choose.below(seed % 5 == 0 ? 119 : 9);
  const KnnCase<T> search(hazard, rows, choose.any(std::array{0, 1, 20, 300}), dims, k, seed);
  const OutlierCase<T> outlying(hazard, rows, dims,
                                {k, choose.any(std::array{1U, 7U, 150U}),
                                 choose.any(std::array{Score::kth, Score::mean}), seed});
  on_every_target([&] {
    const Runtime runtime(choose.schedule(on_cpu()));
    const Kernel kernel = choose.below(4) == 0 ? Kernel::plain : Kernel::automatic;
    search.expect_on(runtime, kernel);
    outlying.expect_on(runtime, kernel);
  });
}

TEST(Neighbours, OnEveryInstructionSet) {
  for (unsigned seed = 0; seed < 90 && !HasFailure(); ++seed)
    (seed % 7 < 5 ? random_jobs_on_cpu<float> : random_jobs_on_cpu<double>)(seed);
}

template <Real T>
void on_devices(Kernel kernel, std::initializer_list<Hazard> hazards,
                const char* scorer = nullptr) {
  const std::vector<Options> schedules = every_policy();
  for (std::size_t turn = 0; const Hazard hazard : hazards) {
    SCOPED_TRACE(testing::Message() << "hazard " << static_cast<int>(hazard));
    Options schedule = schedules[turn++ % schedules.size()];
    // The base then takes several passes.
    if (turn == 2) schedule.device_memory = kernel == Kernel::automatic ? 200000 : 0;
    Witness witness;
    const auto expect_shared = [&](const auto& job) {
      witness.expect_devices_in(schedule,
                                [&](const Runtime& runtime) { job.expect_on(runtime, kernel); });
    };
    expect_shared(KnnCase<T>(hazard, 1500, 290, 5, 7));
    // These split the base, unless memory is short: then the two queries are one chunk.
    const KnnCase<T> few(hazard, 3000, 2, 5, 140);
    schedule.device_memory == 0 ? expect_shared(few) : few.expect_on(Runtime(schedule), kernel);
    expect_shared(
        OutlierCase<T>(hazard, 1300, 5, {4, 3, turn % 2 == 0 ? Score::mean : Score::kth}));
    EXPECT_THAT(witness.warnings, ElementsAre());
    if (scorer != nullptr) {
      EXPECT_THAT(witness.scorers(), testing::Contains(scorer));
    }
  }
}

TEST(Neighbours, UnderEverySplit) {
  on_devices<float>(Kernel::automatic,
                    {Hazard::near_ties, Hazard::blobs, Hazard::outliers, Hazard::lattice});
  on_devices<double>(Kernel::automatic, {Hazard::far_offset, Hazard::lattice});
}

Options with_no_room(Options options) {
  options.host_memory = 1 << 16;
  return options;
}

TEST(Neighbours, BeyondMemory) {
  for (const Hazard hazard : {Hazard::near_ties, Hazard::outliers, Hazard::lattice}) {
    for (const std::size_t queries : {2, 20, 260}) {
      const KnnCase<float> job(hazard, 15000, queries, 5, 7);
      job.expect_on(Runtime(with_no_room(on_cpu())));
      job.expect_on(Runtime(with_no_room(on_cpu())), Kernel::plain);
      if (hazard != Hazard::near_ties) continue;
      Witness().expect_devices_in(with_no_room(every_policy()[0]),
                                  [&](const Runtime& runtime) { job.expect_on(runtime); });
    }
  }
}

// The host has room for a tile that is larger than its device's share of the limit.
TEST(Neighbours, BeyondMemoryThatADeviceShares) {
  constexpr std::size_t rows = 140'000;
  constexpr std::size_t queries = 260;
  constexpr std::size_t dims = 64;
  const auto values = hard_data<float>(Hazard::blobs, rows + queries, dims, 1);
  const auto found_on = [&](const Runtime& runtime) {
    const auto found = knn::search<float>(runtime, {values.data(), rows, dims},
                                          {&values[rows * dims], queries, dims}, {.k = 3});
    return std::vector(found.indices.begin(), found.indices.end());
  };
  const auto right = found_on(Runtime(on_cpu()));
  Options options = on_device(Split::fixed(25));
  options.host_memory = std::size_t{256} << 20;
  Witness().expect_devices_in(options,
                              [&](const Runtime& runtime) { EXPECT_EQ(found_on(runtime), right); });
}

// Too many rows for a full search, so that they are taken in blocks and sorted into their cells.
TEST(Outliers, BeyondMemory) {
  constexpr std::size_t count = 54321;
  for (unsigned seed = 0;
       const Hazard hazard : {Hazard::blobs, Hazard::outliers, Hazard::lattice}) {
    const auto values = hard_data<float>(hazard, count, 2, ++seed);
    const auto found_on = [&](const Options& schedule) {
      std::vector<std::pair<std::size_t, double>> found;
      const outliers::Options options{3, 40, seed % 2 == 0 ? Score::kth : Score::mean, seed};
      for (const auto [row, score] :
           outliers::find<float>(Runtime(schedule), {values.data(), count, 2}, options).outliers)
        found.emplace_back(row, score);
      return found;
    };
    EXPECT_EQ(found_on(with_no_room(on_cpu())), found_on(on_cpu())) << "seed " << seed;
  }
}

TEST(Neighbours, OnAModestGpu) {
  const ModestGpu gpu;
  on_devices<float>(Kernel::automatic, {Hazard::tiny, Hazard::wide_range, Hazard::lattice},
                    "the tiled kernel");
}

TEST(Neighbours, ThroughTensorCores) {
  const PretendGpu gpu;
  on_devices<float>(Kernel::tensor, {Hazard::near_ties, Hazard::blobs, Hazard::tight_and_far},
                    "tensor cores");
}

TEST(Neighbours, ThroughClblast) {
  on_devices<float>(Kernel::clblast, {Hazard::near_ties, Hazard::outliers}, "CLBlast");
}

TEST(Neighbours, AfterADeviceFails) {
  const KnnCase<float> few(Hazard::blobs, 600, 3, 5, 7);
  const KnnCase<float> many(Hazard::blobs, 200, 0, 5, 7);
  for (const auto* job : {&few, &many})
    fail_throughout(every_policy()[0],
                    [&](const Options& options) { job->expect_on(Runtime(options)); });
}

// Under Oclgrind too.
TEST(Bytes, FindNeighboursAndOutliersOfWideRows) {
  const PretendGpu gpu;
  Witness witness;
  const Runtime runtime = witness.watch(every_policy()[0]);
  for (const Hazard hazard : {Hazard::blobs, Hazard::near_ties, Hazard::outliers}) {
    KnnCase<float>(hazard, 400, 270, 130, 4).expect_on(runtime);
    OutlierCase<float>(hazard, 400, 130, {3, 2}).expect_on(runtime);
  }
  EXPECT_THAT(witness.details, testing::IsSupersetOf({testing::HasSubstr("shortlist through 8-bit"),
                                                      testing::HasSubstr("within through 8-bit")}));
  EXPECT_THAT(witness.warnings, ElementsAre());
}

TEST(Neighbours, NoShortlistOverflowsOnASortedBase) {
  // Each row is nearer than all before it.
  std::vector<float> base(20'000);
  std::iota(base.begin(), base.end(), 0.0F);
  const std::vector<float> queries(300, 1e5F);
  const Sabotage never_measured("everything ? base_count :", "everything ? 0 :");
  const auto found =
      knn::search<float>(Runtime(every_policy()[0]), {base.data(), base.size(), 1},
                         {queries.data(), queries.size(), 1}, {.k = 3, .kernel = Kernel::plain});
  EXPECT_THAT(std::span(found.indices).last(3), ElementsAre(19'999, 19'998, 19'997));
}

TEST(Kernels, OfNeighbours) {
  const auto run = [](Kernel kernel) {
    const Runtime runtime(every_policy()[0]);
    KnnCase<float>(Hazard::lattice, 170, 20, 2, 3).expect_on(runtime, kernel);
    OutlierCase<float>(Hazard::blobs, 40, 2, {2, 1}).expect_on(runtime, kernel);
  };
  run(Kernel::automatic);
  const PretendGpu gpu;
  run(Kernel::automatic);
  KnnCase<float>(Hazard::lattice, 20, 3, 128, 2)
      .expect_on(Runtime(every_policy()[0]), Kernel::tensor);
}

Rows<float> column(const std::vector<float>& values) { return {values.data(), values.size(), 1}; }

class HardNeighbours : public testing::TestWithParam<bool> {
 protected:
  static void expect(const knn::Result<float>& found, const std::vector<std::int64_t>& indices,
                     const std::vector<float>& distances) {
    EXPECT_THAT(std::span(found.indices), ElementsAreArray(indices));
    EXPECT_THAT(std::span(found.distances), ElementsAreArray(distances));
  }

  Runtime runtime_{GetParam() ? on_device(Split::fixed(100)) : on_cpu()};
};

INSTANTIATE_TEST_SUITE_P(On, HardNeighbours, testing::Bool(),
                         [](const auto& test) { return test.param ? "Device" : "Cpu"; });

TEST_P(HardNeighbours, AsOtherToolsGetThemWrong) {
  expect(knn::search(runtime_, column({1000003, 1000001}), column({1000000}), {2}), {1, 0}, {1, 3});
  expect(knn::search(runtime_, column({1, -1, 1, -1}), column({0}), {2}), {0, 1}, {1, 1});
  expect(knn::search(runtime_, column({5, 5, 5, 9}), {1}), {1, 0, 0, 0}, {0, 0, 0, 4});
  EXPECT_EQ(error_of([&] {
              knn::search(runtime_, column({1, 2, 3}), column({0}), {5});
            }),
            "k is 5, but the number of rows to search is only 3");
  KnnCase<float>(Hazard::blobs, 5000, 3, 1, 2049).expect_on(runtime_);
  const auto found =
      outliers::find(runtime_, column({0, 0, 0, 0, 0, 0, 0, 0, -50, 50}), {1, 1}).outliers;
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].row, 8);
}

TEST(Neighbours, AVoteTiesToTheSmallestLabel) {
  const std::vector<std::int64_t> indices{0, 1, 2, 3, 0, 3, 4, 1, 4, 2, 1, 0};
  EXPECT_THAT(knn::vote(Runtime(on_cpu()), indices, 4, std::vector{7, 2, 2, 7, 1}),
              ElementsAre(2, 7, 2));
}

TEST(Outliers, SortedRowsDuplicatesAndTiesAreNotQuadratic) {
  constexpr std::size_t count = 60000;
  std::vector<float> sorted = hard_data<float>(Hazard::blobs, count, 1, 1);
  std::ranges::sort(sorted);
  std::vector<float> copies;
  std::vector<float> corners;
  for (std::size_t row = 0; row < count; ++row) {
    copies.push_back(static_cast<float>(row % 5000));
    // Every row's tenth neighbour is at a distance of exactly 1.
    for (std::size_t bit = 0; bit < 13; ++bit)
      corners.push_back(static_cast<float>(row >> bit & 1));
  }
  const Runtime runtime(on_cpu());
  EXPECT_LT(outliers::find(runtime, column(sorted), {10, 5}).pairs, count * count / 20);
  EXPECT_LT(outliers::find(runtime, column(copies), {10, 5}).pairs, count * count / 20);
  EXPECT_LT(outliers::find<float>(runtime, {corners.data(), count, 13}, {10, 5}).pairs,
            count * count / 10);
}

}  // namespace
}  // namespace coexec::test
