// The radius search against every pair by the definition.
#include "apps/knn/radius.hpp"

#include "apps/common/points.hpp"
#include "apps/knn/groups.hpp"
#include "kernels/neighbours/radius.hpp"
#include "tests/support/chooser.hpp"
#include "tests/support/hard_data.hpp"
#include "tests/support/opencl_shim.hpp"
#include "tests/support/route.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

template <Real T>
T squared_distance(std::span<const T> a, std::span<const T> b) {
  T sum = 0;
  for (std::size_t j = 0; j < a.size(); ++j) sum = std::fma(a[j] - b[j], a[j] - b[j], sum);
  return sum;
}

template <Real T>
using PairList = std::vector<std::tuple<std::size_t, std::size_t, T>>;

/// The radius is a distance that some pair has exactly, with about this `part` of the pairs within
/// it. With no queries, the base is searched against itself.
template <Real T>
struct RadiusCase {
  RadiusCase(std::vector<T> given, std::size_t dims, std::size_t count, double part)
      : values(std::move(given)), base{values.data(), values.size() / dims - count, dims} {
    if (count > 0) queries = Rows<T>{base.data + base.count * dims, count, dims};
    const Rows<T> asked = queries.value_or(base);
    std::vector<T> sample;
    for (std::size_t i = 0; i < 4000; ++i) {
      sample.push_back(squared_distance(asked[Random(1).below(i, asked.count)],
                                        base[Random(2).below(i, base.count)]));
    }
    std::ranges::sort(sample);
    radius = std::sqrt(sample[static_cast<std::size_t>(part * 3999)]);
    for (std::size_t query = 0; query < asked.count; ++query) {
      for (std::size_t row = queries ? 0 : query + 1; row < base.count; ++row) {
        const T squared = squared_distance(asked[query], base[row]);
        if (std::sqrt(squared) <= radius) expected.emplace_back(query, row, squared);
      }
    }
  }
  RadiusCase(Hazard hazard, std::size_t rows, std::size_t count, std::size_t dims, double part,
             unsigned seed = 1)
      : RadiusCase(hard_data<T>(hazard, rows + count, dims, seed), dims, count, part) {}

  void expect_on(const Runtime& runtime, Kernel kernel = Kernel::automatic) const {
    PairList<T> found;
    std::size_t next = 0;
    knn::search_radius<T>(runtime, base, queries, {.radius = radius, .kernel = kernel},
                          [&](std::size_t query, std::span<const Neighbour<T>> matches) {
                            EXPECT_EQ(query, next++);
                            for (const auto [squared, row] : matches)
                              found.emplace_back(query, row, squared);
                          });
    EXPECT_EQ(next, queries.value_or(base).count);
    EXPECT_EQ(found.size(), expected.size());
    EXPECT_TRUE(found == expected);
  }

  std::vector<T> values;
  Rows<T> base;
  std::optional<Rows<T>> queries;
  T radius = 0;
  PairList<T> expected;
};

template <Real T>
void random_radius_on_cpu(unsigned seed) {
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  Chooser choose(seed);
  const std::size_t rows = 1 + choose.below(seed % 4 == 0 ? 1500 : 300);
  const std::size_t count = choose.any(std::array{0, 0, 1, 300});
  const std::size_t dims = choose.any(std::array{1, 2, 3, 8, 17});
  const RadiusCase<T> job(static_cast<Hazard>(seed % hazard_count), rows, count, dims,
                          choose.any(std::array{0.0, 0.01, 0.2, 1.0}), seed);
  on_every_target([&] {
    const Runtime runtime(choose.schedule(on_cpu()));
    job.expect_on(runtime, choose.below(4) == 0 ? Kernel::plain : Kernel::automatic);
  });
}

TEST(Radius, OnEveryInstructionSet) {
  for (unsigned seed = 0; seed < 63 && !HasFailure(); ++seed)
    (seed % 7 < 5 ? random_radius_on_cpu<float> : random_radius_on_cpu<double>)(seed);
}

template <Real T>
void expect_radius_route(const RadiusCase<T>& job, const Route& route,
                         std::size_t host_memory = 0) {
  Options schedule = on_cpu();
  schedule.host_memory = host_memory;
  EXPECT_FALSE(job.expected.empty());
  expect_route(schedule, route, [&](const Runtime& runtime) { job.expect_on(runtime); });
}

TEST(Radius, TakesEachPathWithOrWithoutMemory) {
  for (const std::size_t memory : {0, 1 << 16}) {
    expect_radius_route<float>({Hazard::near_ties, 12000, 2100, 3, 0.002}, {"k-d tree"}, memory);
    expect_radius_route<double>({Hazard::blobs, 6000, 0, 2, 0.002}, {"k-d tree"}, memory);
    expect_radius_route<float>({Hazard::outliers, 3000, 0, 24, 0.01}, {"16-bit filter"}, memory);
  }
  if (byte_scorers().empty()) return;
  const RadiusCase<float> wide(fading_data<float>(2400, 192, 300, 1), 192, 0, 0.002);
  for (const std::size_t memory : {0, 1 << 20}) expect_radius_route(wide, {"8-bit filter"}, memory);
}

// Both with few pairs for the definition, and with so many that it takes whole blocks.
TEST(Radius, EightBitsAndAPrefixAreRightWhateverTheyDecide) {
  constexpr std::size_t dims = 36;
  constexpr std::size_t queries = 37;
  for (unsigned seed = 0; seed < 2 * hazard_count; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const RadiusCase<float> job(static_cast<Hazard>(seed % hazard_count), 900, queries, dims,
                                seed % 4 < 2 ? 0.01 : 0.4, seed);
    const float edge = std::get<2>(
        std::ranges::max(job.expected, {}, [](auto pair) { return std::get<2>(pair); }));
    on_every_byte_scorer([&](const ByteScorer& scorer) {
      ScanFilter<float> filter{.bytes = ByteQuantiser<float>::fit(bulk_of(job.base), scorer)};
      if (!filter.bytes) return;
      std::vector<float> axes(filter.bytes->format().width * 32);
      for (std::size_t j = 0; j < 32; ++j) axes[j * 32 + j] = 1;
      if (seed % 2 == 0) filter.prefix = filter.bytes->project(rows_of(axes, 32));
      const Packing<float> packing(filter, job.base);
      packing.pack({0, job.base.count});
      std::vector<Neighbour<float>> records(queries * 1024);
      const Matches<float> matches(records, 1024);
      for (std::size_t query = 0; query < queries; ++query) matches.reset(query, 0, edge);
      find_matches(job.queries.value(), packing.points(), matches);
      PairList<float> found;
      for (std::size_t query = 0; query < queries; ++query) {
        for (const auto [squared, row] : matches.of(query)) found.emplace_back(query, row, squared);
      }
      std::ranges::sort(found);
      EXPECT_TRUE(found == job.expected);
    });
  }
}

TEST(Radius, OnlyQueriesWithTooManyMatchesAreSearchedAgain) {
  std::vector<float> values = hard_data<float>(Hazard::blobs, 2000, 20, 1);
  for (std::size_t row = 100; row < 2000; row += 20)
    std::copy_n(values.begin(), 20, &values[row * 20]);
  const RadiusCase<float> job(values, 20, 0, 0);
  ASSERT_EQ(job.expected.size(), 96 * 95 / 2);
  std::size_t searched = 0;
  Options schedule = on_cpu();
  schedule.on_pass = [&](const PassStats& pass) { searched += pass.items; };
  job.expect_on(Runtime(schedule));
  EXPECT_GT(searched, 2000);
  EXPECT_LT(searched, 2100);
}

template <Real T>
void radius_on_devices(Kernel kernel, std::initializer_list<Hazard> hazards,
                       const char* scorer = nullptr) {
  const std::vector<Options> schedules = every_policy();
  for (std::size_t turn = 0; const Hazard hazard : hazards) {
    SCOPED_TRACE(testing::Message() << "hazard " << static_cast<int>(hazard));
    Options schedule = schedules[turn++ % schedules.size()];
    // The base then takes several passes.
    if (turn == 2 && kernel == Kernel::automatic) schedule.device_memory = 200000;
    // Half of all rows overflow a device's shortlist.
    const RadiusCase<T> job(hazard, 1500, turn % 2 == 0 ? 0 : 290, 5, turn == 3 ? 0.5 : 0.01);
    Witness witness;
    witness.expect_devices_in(schedule,
                              [&](const Runtime& runtime) { job.expect_on(runtime, kernel); });
    EXPECT_THAT(witness.warnings, testing::IsEmpty());
    if (scorer != nullptr) {
      EXPECT_THAT(witness.scorers(), testing::Contains(scorer));
    }
  }
}

TEST(Radius, UnderEverySplit) {
  radius_on_devices<float>(Kernel::automatic,
                           {Hazard::near_ties, Hazard::blobs, Hazard::outliers, Hazard::lattice});
  radius_on_devices<double>(Kernel::automatic, {Hazard::far_offset, Hazard::lattice});
}

TEST(Radius, OnAModestGpu) {
  const ModestGpu gpu;
  radius_on_devices<float>(Kernel::automatic, {Hazard::tiny, Hazard::wide_range, Hazard::lattice},
                           "the tiled kernel");
}

TEST(Radius, OnAGpuWithTensorCores) {
  const PretendGpu gpu;
  radius_on_devices<float>(Kernel::tensor, {Hazard::near_ties, Hazard::blobs}, "tensor cores");
  Witness witness;
  RadiusCase<float>(Hazard::blobs, 400, 270, 130, 0.02).expect_on(witness.watch(every_policy()[0]));
  EXPECT_THAT(witness.details, testing::Contains(testing::HasSubstr("shortlist through 8-bit")));
}

TEST(Radius, AfterADeviceFails) {
  const RadiusCase<float> job(Hazard::blobs, 300, 0, 5, 0.2);
  fail_throughout(every_policy()[0],
                  [&](const Options& options) { job.expect_on(Runtime(options)); });
}

TEST(Kernels, OfARadiusSearch) {
  RadiusCase<float>(Hazard::lattice, 60, 0, 2, 0.2).expect_on(Runtime(every_policy()[0]));
}

TEST(Radius, OfAnySize) {
  RadiusCase<float> job(Hazard::blobs, 200, 0, 3, 1);
  job.radius = std::numeric_limits<float>::infinity();
  job.expected.clear();
  for (std::size_t i = 0; i < 200; ++i) {
    for (std::size_t j = i + 1; j < 200; ++j)
      job.expected.emplace_back(i, j, squared_distance(job.base[i], job.base[j]));
  }
  job.expect_on(Runtime(on_cpu()));
  job.radius = std::numeric_limits<float>::quiet_NaN();
  EXPECT_THAT(error_of([&] { job.expect_on(Runtime(on_cpu())); }),
              testing::HasSubstr("not negative"));
}

TEST(Groups, NameEachRowByTheLowestThatItReaches) {
  const Runtime runtime(on_cpu());
  knn::Groups groups(runtime, 8);
  for (const auto& [a, b] : {std::pair(1, 7), {2, 5}, {4, 5}, {4, 7}, {3, 6}, {2, 7}})
    groups.join(a, b);
  EXPECT_EQ(groups.count(), 3);
  const SharedArray<std::int64_t> lowest = groups.lowest_rows();
  EXPECT_THAT(std::span(lowest), testing::ElementsAre(0, 1, 1, 3, 1, 1, 3, 1));
}

}  // namespace
}  // namespace coexec::test
