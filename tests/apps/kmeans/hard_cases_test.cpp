// Kinds of fault that users of other tools have reported, on the CPU and on a device.
#include <gmock/gmock.h>

#include "apps/kmeans/unit_centroids.hpp"
#include "tests/apps/kmeans/reference.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/hard_data.hpp"

namespace coexec::test {
namespace {

using kmeans::Init;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;
using Floats = std::vector<float>;

class HardCase : public testing::TestWithParam<bool> {
 protected:
  static Options schedule() { return GetParam() ? on_device(Split::fixed(100)) : on_cpu(); }

  template <Real T = float>
  kmeans::Result<T> fit(const std::vector<T>& values, const kmeans::Options& options,
                        const std::vector<T>& start = {}, const std::vector<T>& weights = {}) {
    return kmeans::fit<T>(runtime_,
                          {{values.data(), values.size() / dims, dims},
                           weights,
                           {start.data(), start.size() / dims, dims}},
                          options);
  }

  /// Under the cosine metric. Expects what the definition gives.
  template <Real T = float>
  kmeans::Labelling predict(const std::vector<T>& values, const std::vector<T>& centroids) {
    const kmeans::Problem<T> problem{{values.data(), values.size() / dims, dims},
                                     {},
                                     {centroids.data(), centroids.size() / dims, dims}};
    kmeans::Labelling result = kmeans::predict<T>(runtime_, problem, {.metric = Metric::cosine});
    const Answer<T> expected = reference_prediction(problem, Metric::cosine);
    EXPECT_EQ(labels(result), expected.labels);
    EXPECT_EQ(result.inertia, expected.inertia);
    return result;
  }

  /// Returns how many fits would have lost a label if their centroids had been scaled again.
  template <Real T>
  int expect_fits_to_be_repeated() {
    int delicate = 0;
    for (unsigned seed = 0; seed < 10; ++seed) {
      std::vector<T> values = hard_data<T>(Hazard::blobs, 100, dims, seed);
      kmeans::Options options{
          .k = 30, .init = Init::first, .iterations = 2, .metric = Metric::cosine};
      // Rows of no weight, halfway between each two centroids, are near-ties that move nothing.
      const std::vector<T> centroids = fit(values, options).centroids;
      std::vector<T> weights(values.size() / dims, 1);
      for (std::size_t a = 0; a < options.k; ++a) {
        for (std::size_t at = 0; at < a * dims; ++at)
          values.push_back(centroids[a * dims + at % dims] + centroids[at]);
      }
      weights.resize(values.size() / dims);
      const kmeans::Result<T> fitted = fit(values, options, {}, weights);
      EXPECT_EQ(labels(predict(values, fitted.centroids)), labels(fitted));
      options.iterations = 0;
      delicate += labels(fit(values, options, fitted.centroids)) != labels(fitted) ? 1 : 0;
    }
    return delicate;
  }

  static std::vector<Label> labels(const kmeans::Labelling& result) {
    return {result.labels.begin(), result.labels.end()};
  }

  std::size_t dims = 1;
  Log log;

 private:
  Runtime runtime_{log.listen(schedule())};
};

INSTANTIATE_TEST_SUITE_P(On, HardCase, testing::Bool(),
                         [](const auto& side) { return side.param ? "Device" : "Cpu"; });

TEST_P(HardCase, CancellationFarFromTheOrigin) {
  const auto result = fit({-4096.5F, -4095.5F, 4095.5F, 4096.5F}, {.k = 2});
  EXPECT_THAT(result.centroids, UnorderedElementsAre(-4096, 4096));
  EXPECT_EQ(result.inertia, 1);
}

TEST_P(HardCase, LongSums) {
  Floats values(1 << 25, 1);
  for (std::size_t i = 1; i < values.size(); i += 2) values[i] = 3;
  const auto result = fit(values, {.k = 1, .init = Init::first});
  EXPECT_THAT(result.centroids, ElementsAre(2));
  EXPECT_EQ(result.inertia, 33554432);
}

TEST_P(HardCase, ValuesThatAreNotFinite) {
  EXPECT_EQ(error_of([&] {
              fit({0.0F, 1, NAN, 10}, {.k = 2});
            }),
            "row 2, column 0: NaN is not a finite number.");
  Floats many(3000, 1);
  many[1501] = -INFINITY;
  dims = 3;
  EXPECT_EQ(error_of([&] { fit(many, {.k = 2}); }),
            "row 500, column 1: infinity is not a finite number.");
}

TEST_P(HardCase, DistancesThatOverflowOrAllUnderflow) {
  dims = 2;
  EXPECT_THAT(error_of([&] {
                fit({0.0F, 0, 1, 1e20F}, {.k = 2});
              }),
              HasSubstr("column 1: its values are so far apart"));
  EXPECT_THAT(error_of([&] {
                fit({7.0F, 0, 7, 1e-25F}, {.k = 2});
              }),
              HasSubstr("column 1: it is the widest"));
  EXPECT_THAT(error_of([&] { fit({0.0F, 0, 1, 1}, {.k = 1}, {1e20F, 0}); }), HasSubstr("column 0"));
  EXPECT_THAT(fit<double>({1e300, 0.0, 1e300, 2.0}, {.k = 1}).centroids, ElementsAre(1e300, 1));
}

TEST_P(HardCase, FewerDistinctRowsThanK) {
  const auto result = fit({1.0F, 1, 1, 5, 5}, {.k = 3});
  EXPECT_EQ(result.inertia, 0);
  EXPECT_THAT(result.centroids, testing::Each(testing::AnyOf(1, 5)));
  EXPECT_THAT(log.warnings, ElementsAre(HasSubstr("fewer distinct rows than k")));
}

TEST_P(HardCase, TheCauseOfEmptyClusters) {
  fit({1.0F, 2, 3, 4, 5}, {.k = 3}, {}, {0, 1, 0, 0, 1});
  fit({1.0F, 1, 3, 4, 4}, {.k = 3}, {}, {1, 1, 0, 1, 1});
  fit({1.0F, 1, 1, 4, 4}, {.k = 3}, {}, {1, 2, 3, 4, 5});
  fit({1.0F, 2, 3, -4, -5}, {.k = 3, .metric = Metric::cosine});
  // The sample misses the one row that differs.
  Floats values(1000, 1);
  values[0] = 2;
  fit(values, {.k = 2, .sample = 5});
  EXPECT_THAT(
      log.warnings,
      ElementsAre(HasSubstr("no rows: only 2 of the 5 rows have a weight above zero. Lower k"),
                  HasSubstr("4 of the 5 rows have a weight above zero, and at this precision"),
                  HasSubstr("there are fewer distinct rows than k"),
                  HasSubstr("there are fewer distinct directions than k"),
                  HasSubstr("the sample has fewer distinct rows than k")));
  Floats weights(values.size());
  weights[0] = 1;
  EXPECT_THAT(error_of([&] { fit(values, {.k = 1, .sample = 5}, {}, weights); }),
              HasSubstr("every row of the sample has a weight of zero"));
}

TEST_P(HardCase, AnEmptyCluster) {
  EXPECT_EQ(fit({0.0F, 1, 10, 11}, {.k = 3}, {0, 10, 1000}).inertia, 0.5);
}

TEST_P(HardCase, WeightsInSeeding) {
  for (const Init init : {Init::plus_plus, Init::parallel, Init::random}) {
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      EXPECT_THAT(
          fit({2.0F, 6, 900}, {.k = 2, .init = init, .seed = seed}, {}, {1, 1, 0}).centroids,
          UnorderedElementsAre(2, 6));
    }
  }
}

TEST_P(HardCase, AClusterOfZeroWeight) {
  EXPECT_THAT(fit({2.0F, 6, 900}, {.k = 2}, {2, 900}, {1, 1, 0}).centroids, ElementsAre(2, 6));
}

TEST_P(HardCase, RoundingTwice) {
  const auto result = fit<double>({0.1, 0.1, 0.1, 5, 5}, {.k = 3, .tolerance = 0});
  EXPECT_EQ(result.inertia, 0);
  EXPECT_TRUE(result.converged);
}

TEST_P(HardCase, WeightsInInertia) {
  const auto result = fit({0.0F, 4}, {.k = 1}, {}, {3, 1});
  EXPECT_THAT(result.centroids, ElementsAre(1));
  EXPECT_EQ(result.inertia, 12);
}

TEST_P(HardCase, BadWeights) {
  EXPECT_THAT(error_of([&] {
                fit({0.0F, 4}, {.k = 1}, {}, {3, -1});
              }),
              HasSubstr("weight of row 1"));
  EXPECT_EQ(error_of([&] {
              fit({0.0F, 4}, {.k = 1}, {}, {0, 0});
            }),
            "all the weights are zero, or too small for this precision");
  EXPECT_EQ(error_of([&] {
              fit({0.0F, 4}, {.k = 1}, {}, {1, 1, 1});
            }),
            "there are 3 weights for 2 rows");
}

TEST_P(HardCase, StoppedEarly) {
  const auto result = fit({0.0F, 2, 3, 10}, {.k = 2, .max_iterations = 1}, {0, 2});
  EXPECT_THAT(result.centroids, ElementsAre(0, 5));
  EXPECT_THAT(labels(result), ElementsAre(0, 0, 1, 1));
  EXPECT_EQ(result.inertia, 33);
  EXPECT_FALSE(result.converged);
}

// The variance is 4, and the first iteration moves the centroid by 2.
TEST_P(HardCase, MovementExactlyAtTheTolerance) {
  EXPECT_EQ(fit({0.0F, 4}, {.k = 1, .init = Init::first, .tolerance = 1}).iterations, 1);
  EXPECT_EQ(fit({0.0F, 4}, {.k = 1, .init = Init::first, .tolerance = 1 - 0x1p-53}).iterations, 2);
}

TEST_P(HardCase, Scale) {
  const Floats values = hard_data<float>(Hazard::blobs, 1000, 1, 1);
  const auto plain = fit(values, {.k = 3});
  for (const float factor : {0x1p20F, 0x1p-20F}) {
    Floats scaled = values;
    for (float& value : scaled) value *= factor;
    const auto result = fit(scaled, {.k = 3});
    EXPECT_EQ(labels(result), labels(plain));
    EXPECT_EQ(result.iterations, plain.iterations);
  }
}

TEST_P(HardCase, KAgainstN) {
  EXPECT_EQ(fit({1.0F, 2, 3}, {.k = 3}).inertia, 0);
  EXPECT_EQ(error_of([&] {
              fit({1.0F, 2, 3}, {.k = 4});
            }),
            "k is 4, but there are only 3 rows to fit");
  EXPECT_EQ(error_of([&] { fit({1.0F, 2, 3}, {.k = 0}); }), "k must be at least 1");
}

TEST_P(HardCase, ARowOfZerosHasNoDirection) {
  dims = 2;
  EXPECT_THAT(error_of([&] {
                fit({1.0F, 2, 0, 0}, {.k = 1, .metric = Metric::cosine});
              }),
              HasSubstr("row 1: it is all zeros"));
}

TEST_P(HardCase, GivenCentroidsCountByTheirDirectionAlone) {
  dims = 2;
  for (const float length : {10.0F, 0.01F, 1e-42F, 3e38F})
    EXPECT_THAT(labels(predict({4.0F, 3, 3, 4}, {length, 0, 0, 1})), ElementsAre(0, 1));
  for (const double length : {10.0, 1e-320, 1e308})
    EXPECT_THAT(labels(predict<double>({4, 3, 3, 4}, {length, 0, 0, 1})), ElementsAre(0, 1));
  EXPECT_EQ(error_of([&] {
              predict({4.0F, 3}, {INFINITY, 0});
            }),
            "the centroids are not all finite numbers");
}

// With two columns the squares may sum to 1 ± 2 epsilons of float32, or ± 10 of float64.
TEST_P(HardCase, CentroidsOnEachSideOfUnitLength) {
  dims = 2;
  EXPECT_EQ(predict({1.0F, 0}, {1 - 0x2p-24F, 0}).inertia, 0x4p-48);
  EXPECT_EQ(predict({1.0F, 0}, {1 - 0x3p-24F, 0}).inertia, 0);
  EXPECT_EQ(predict<double>({1, 0}, {1 + 0x5p-52, 0}).inertia, 25 * 0x1p-104);
  EXPECT_EQ(predict<double>({1, 0}, {1 + 0x6p-52, 0}).inertia, 0);
}

TEST_P(HardCase, FittedCentroidsKeepTheirLabels) {
  dims = 2;
  EXPECT_GT(expect_fits_to_be_repeated<float>(), 0);
  EXPECT_GT(expect_fits_to_be_repeated<double>(), 0);

  // Opposite rows leave a centroid of no length, and the second cluster stays empty where it began.
  const Floats opposite{1, 0, -1, 0};
  const auto cancelled = fit(opposite, {.k = 1, .metric = Metric::cosine});
  EXPECT_THAT(cancelled.centroids, ElementsAre(0, 0));
  EXPECT_EQ(predict(opposite, cancelled.centroids).inertia, cancelled.inertia);
  const Floats alike{1, 2, 2, 4};
  const auto idle = fit(alike, {.k = 2, .metric = Metric::cosine}, {1, 2, -30, 7});
  EXPECT_THAT(idle.sizes, ElementsAre(2, 0));
  EXPECT_TRUE(kmeans::has_unit_length(std::span(idle.centroids).subspan(2)));
  EXPECT_EQ(labels(predict(alike, idle.centroids)), labels(idle));
}

template <Real T>
void expect_unit_length(std::vector<T> vector) {
  if (!normalise<T>(vector, vector)) return;
  EXPECT_TRUE(kmeans::has_unit_length<T>(vector)) << vector.size() << " values, from " << vector[0];
}

// Equal values all round the same way, and so come nearest to the bound.
TEST(UnitLength, HoldsOfWhateverWasScaled) {
  for (std::size_t dims = 1; dims <= std::size_t{1} << 20; dims += 1 + dims / 4) {
    expect_unit_length(Floats(dims, 0.1F));
    expect_unit_length(std::vector<double>(dims, 0.1));
    for (unsigned seed = 0; seed < 900 / dims; ++seed) {
      const auto hazard = static_cast<Hazard>(seed % hazard_count);
      expect_unit_length(hard_data<float>(hazard, 1, dims, seed));
      expect_unit_length(hard_data<double>(hazard, 1, dims, seed));
    }
  }
}

TEST_P(HardCase, WiderThanLocalMemory) {
  const Floats values = hard_data<float>(Hazard::blobs, 100, 16385, 1);
  const kmeans::Problem<float> problem{{values.data(), 100, 16385}};
  const kmeans::Options options{.k = 4, .init = Init::first, .max_iterations = 2};
  const std::size_t on_device =
      expect_answer(reference(problem, options), schedule(), problem, options);
  EXPECT_EQ(on_device > 0, GetParam());
}

TEST_P(HardCase, LargerThanOneDeviceBuffer) {
  const Floats values = hard_data<float>(Hazard::blobs, 1 << 17, 8, 1);
  const kmeans::Problem<float> problem{{values.data(), 1 << 17, 8}};
  const kmeans::Options options{.k = 3, .init = Init::first, .max_iterations = 2};
  Options small = schedule();
  small.device_memory = 1 << 20;
  small.memory = MemoryKind::copy;
  EXPECT_EQ(expect_answer(reference(problem, options), small, problem, options),
            GetParam() ? 4 << 17 : 0);
}

// These need 14 GB. `scripts/test --large` runs them.
TEST_P(HardCase, DISABLED_MoreValuesThan32BitsCount) {
  dims = 64;
  const std::size_t rows = (std::size_t{1} << 25) + 2;
  Floats values(rows * dims, 1);
  values[values.size() - 1] = 103;
  values[values.size() - 1 - dims] = 101;
  Floats start(2 * dims, 1);
  start.back() = 90;
  const auto result = fit(values, {.k = 2}, start);
  EXPECT_EQ(result.centroids.back(), 102);
  EXPECT_THAT(result.sizes, ElementsAre(rows - 2, 2));
  EXPECT_EQ(result.inertia, 2);
}

TEST_P(HardCase, DISABLED_MorePairsThan32BitsCount) {
  constexpr std::size_t k = 2048;
  Floats values((std::size_t{1} << 21) + 2 * k);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(8 * (i % k) + i / k % 2);
  const auto result = fit(values, {.k = k, .init = Init::first});
  EXPECT_EQ(result.centroids.back(), 8 * (k - 1) + 0.5);
  EXPECT_EQ(result.inertia, 0.25 * static_cast<double>(values.size()));
}

}  // namespace
}  // namespace coexec::test
