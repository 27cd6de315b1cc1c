// Rows that stay in 16 bits give the bytes of the same values in full.
#include "apps/kmeans/context.hpp"
#include "apps/kmeans/proximity.hpp"
#include "apps/kmeans/shard.hpp"
#include "tests/apps/kmeans/case.hpp"
#include "tests/apps/kmeans/thread_ranks.hpp"
#include "tests/support/opencl_shim.hpp"
#include "tests/support/route.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

/// From the formats' definitions.
float value_of_bits(Storage storage, std::uint16_t bits) {
  const int fraction_bits = storage == Storage::float16 ? 10 : 7;
  const int top = (1 << (15 - fraction_bits)) - 1;
  const int exponent = bits >> fraction_bits & top;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  const double size = exponent == top
                          ? (fraction == 0 ? HUGE_VAL : std::nan(""))
                          : std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                                       std::max(exponent, 1) - top / 2 - fraction_bits);
  return static_cast<float>(bits >= 0x8000 ? -size : size);
}

TEST(NarrowRows, EveryValueWidensExactly) {
  std::vector<std::uint16_t> all(65536 + 3);
  std::iota(all.begin(), all.end(), 0);
  on_every_target([&] {
    for (const Storage storage : {Storage::float16, Storage::bfloat16}) {
      std::vector<float> wide(all.size());
      widen(storage, all.data(), wide);
      std::size_t wrong = 0;
      for (std::size_t i = 0; i < all.size(); ++i) {
        const float right = value_of_bits(storage, all[i]);
        const bool same =
            std::bit_cast<std::uint32_t>(wide[i]) == std::bit_cast<std::uint32_t>(right);
        wrong += same || (std::isnan(right) && std::isnan(wide[i])) ? 0 : 1;
      }
      EXPECT_EQ(wrong, 0);
    }
  });
}

template <Real T>
struct NarrowCase {
  /// The values are cut to 16 bits.
  NarrowCase(const std::vector<float>& given, std::size_t dims, Storage storage,
             kmeans::Options chosen, bool weighted = false)
      : options(std::move(chosen)) {
    for (const float value : given) {
      const auto all = std::bit_cast<std::uint32_t>(std::clamp(value, -6e4F, 6e4F) *
                                                    (storage == Storage::float16 ? 0x1p-112F : 1));
      bits.push_back(storage == Storage::float16 ? (all >> 16 & 0x8000) | (all >> 13 & 0x7fff)
                                                 : all >> 16);
      values.push_back(value_of_bits(storage, bits.back()));
    }
    rows = {bits.data(), bits.size() / dims, dims, storage};
    for (std::size_t row = 0; weighted && row < rows.count; ++row)
      weights.push_back(static_cast<T>(row % 4));
    const kmeans::Options plain = [&] {
      kmeans::Options own = options;
      own.kernel = Kernel::plain;
      return own;
    }();
    expected = kmeans::fit<T>(Runtime(on_cpu()), {rows_of(values, dims), weights}, plain);
  }

  void expect_on(const Runtime& runtime) const {
    const auto check = [&](kmeans::Result<T> result) {
      EXPECT_EQ(result.centroids, expected.centroids);
      EXPECT_TRUE(std::ranges::equal(result.labels, expected.labels));
      EXPECT_EQ(result.inertia, expected.inertia);
    };
    kmeans::fit_each<T>(runtime, {rows, weights, {}}, options, {&options.k, 1}, check, {});
  }

  std::vector<std::uint16_t> bits;
  std::vector<T> values;
  std::vector<T> weights;
  StoredRows<T> rows;
  kmeans::Options options;
  kmeans::Result<T> expected;
};

template <Real T>
void random_narrow_fit(unsigned seed) {
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  using enum kmeans::Init;
  Chooser choose(seed);
  const std::size_t dims = choose.any(std::array{2, 7, 40, 130});
  const Hazard hazard = choose.any(std::array{Hazard::blobs, Hazard::outliers, Hazard::lattice});
  const NarrowCase<T> job(
      hard_data<float>(hazard, 700 + choose.below(900), dims, seed), dims,
      seed % 2 == 0 ? Storage::float16 : Storage::bfloat16,
      {.k = choose.any(std::array{3U, 40U}),
       .init = choose.any(std::array{plus_plus, parallel, random}),
       .seed = seed,
       .max_iterations = 12,
       .sample = seed % 5 == 0 ? 300U : 0U,
       .metric = seed % 3 == 0 && hazard != Hazard::lattice ? Metric::cosine : Metric::euclidean},
      seed % 4 == 1);
  Options schedule = choose.schedule(on_cpu());
  schedule.host_memory = seed % 7 == 0 ? 1 << 16 : 0;
  Log log;
  job.expect_on(Runtime(log.listen(schedule)));
}

TEST(NarrowRows, FitAsWideOnesDo) {
  for (unsigned seed = 0; seed < 40 && !HasFailure(); ++seed)
    (seed % 8 < 6 ? random_narrow_fit<float> : random_narrow_fit<double>)(seed);
}

TEST(NarrowRows, GoThroughEachFilter) {
  const auto expect = [](const std::vector<float>& values, std::size_t dims, std::size_t k,
                         const Route& route) {
    const NarrowCase<float> job(
        values, dims, Storage::float16,
        {.k = k, .max_iterations = 20, .metric = dims > 100 ? Metric::cosine : Metric::euclidean});
    expect_route(on_cpu(), route, [&](const Runtime& runtime) { job.expect_on(runtime); });
  };
  expect(hard_data<float>(Hazard::outliers, 6000, 20, 1), 20, 64, {"16-bit filter"});
  if (byte_scorers().empty()) return;
  expect(fading_data<float>(3000, 192, 200, 1), 192, 64,
         {"8-bit filter.*Elkan", "candidates through the 8-bit"});
}

TEST(NarrowRows, AreWidenedOnTheirWayToADevice) {
  const NarrowCase<float> job(hard_data<float>(Hazard::blobs, 60000, 5, 1), 5, Storage::float16,
                              {.k = 7, .max_iterations = 4, .metric = Metric::cosine});
  std::vector<Options> schedules = every_policy();
  // They are then streamed.
  schedules.emplace_back(schedules[0]).device_memory = 900000;
  for (const Options& schedule : schedules) {
    Witness witness;
    witness.expect_devices_in(schedule, [&](const Runtime& runtime) { job.expect_on(runtime); });
    EXPECT_THAT(witness.warnings, testing::IsEmpty());
  }
}

TEST(NarrowRows, OutliveADevice) {
  const NarrowCase<float> job(hard_data<float>(Hazard::blobs, 900, 5, 1), 5, Storage::bfloat16,
                              {.k = 7, .max_iterations = 3});
  fail_throughout(every_policy()[0],
                  [&](const Options& options) { job.expect_on(Runtime(options)); });
}

TEST(NarrowRows, MoveBetweenRanks) {
  const NarrowCase<float> job(
      hard_data<float>(Hazard::blobs, 900, 5, 1), 5, Storage::float16,
      {.k = 9, .init = kmeans::Init::first, .iterations = 2, .metric = Metric::cosine});
  ThreadRank::run(2, [&](const Collective& ranks) {
    const Range own = ranks.place(450).own;
    kmeans::Dataset<float> data(Runtime(on_cpu()), job.rows.slice(own), {}, Metric::cosine, ranks);
    kmeans::Shard<float> shard(data, 9, job.options, {});
    shard.restart(data.fetch({0, 1, 2, 3, 4, 5, 6, 7, 8}));
    for (const Shares& shares : {Shares{100, 800}, Shares{700, 200}}) {
      shard.assign(1);
      shard.update();
      shard.deal(shares);
    }
    shard.assign(0);
    EXPECT_EQ(shard.summarise().inertia, job.expected.inertia);
  });
}

TEST(Proximity, FollowsTheDefinitionOnAnyRanks) {
  constexpr std::size_t dims = 3;
  constexpr std::size_t top = 5;
  // The lattice has many ties.
  const NarrowCase<float> job(hard_data<float>(Hazard::lattice, 600, dims, 1), dims,
                              Storage::float16, {.k = 6});
  const Rows<float> centroids = rows_of(job.expected.centroids, dims);
  const auto squared = [&](std::size_t row, std::size_t cluster) {
    float sum = 0;
    for (std::size_t j = 0; j < dims; ++j) {
      const float e = job.values[row * dims + j] - centroids[cluster][j];
      sum = std::fma(e, e, sum);
    }
    return sum;
  };
  std::vector<std::pair<std::size_t, float>> expected;
  for (std::size_t cluster = 0; cluster < centroids.count; ++cluster) {
    std::vector<std::size_t> order(600);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t row) { return squared(row, cluster); });
    for (const std::size_t row : std::span(order).first(top))
      expected.emplace_back(row, std::sqrt(squared(row, cluster)));
  }
  for (const Shares& shares : {Shares{600}, Shares{3, 0, 597}}) {
    ThreadRank::run(shares.size(), [&](const Collective& ranks) {
      const Runtime runtime(on_cpu());
      const Range own = ranks.place(shares[ranks.rank()]).own;
      const kmeans::Proximity<float> proximity(runtime, job.rows.slice(own), centroids,
                                               Metric::euclidean);
      std::vector<std::pair<std::size_t, float>> found;
      for (const auto [row, distance] : proximity.representatives(top, Kernel::automatic, ranks))
        found.emplace_back(row, distance);
      EXPECT_EQ(found, expected);
      const std::span labels = std::span(job.expected.labels).subspan(own.begin, own.size());
      const SharedArray<float> distances = proximity.distances(labels);
      for (std::size_t i = 0; i < own.size(); ++i)
        EXPECT_EQ(distances[i], std::sqrt(squared(own.begin + i, labels[i])));
    });
  }
}

}  // namespace
}  // namespace coexec::test
