// What refining, the hierarchy, the cap and mini-batches are for, and what they refuse.
#include <gmock/gmock.h>

#include <random>

#include "tests/apps/kmeans/reference.hpp"
#include "tests/support/environment.hpp"

namespace coexec::test {
namespace {

/// Round clusters of unit variance around the points of a square grid, in turn.
struct Grid {
  Grid(std::size_t side, std::size_t rows, float spacing) : side(side), spacing(spacing) {
    std::mt19937 engine(1);
    std::normal_distribution<float> noise;
    for (std::size_t row = 0; row < rows; ++row) {
      for (const std::size_t place : {row % side, row / side % side})
        values.push_back(static_cast<float>(place) * spacing + noise(engine));
    }
  }

  kmeans::Result<float> fit(const kmeans::Options& options) const {
    return kmeans::fit<float>(runtime, {{values.data(), values.size() / 2, 2}}, options);
  }
  bool all_found(const kmeans::Result<float>& result) const {
    std::set<std::pair<long, long>> places;
    for (std::size_t at = 0; at < result.centroids.size(); at += 2)
      places.emplace(std::lround(result.centroids[at] / spacing),
                     std::lround(result.centroids[at + 1] / spacing));
    return places.size() == side * side;
  }

  std::size_t side;
  float spacing;
  std::vector<float> values;
  Runtime runtime{on_cpu()};
};

void expect_refusal(const Grid& grid, const kmeans::Options& options, const char* reason) {
  EXPECT_THAT([&] { grid.fit(options); },
              testing::ThrowsMessage<Error>(testing::HasSubstr(reason)));
}

TEST(Quality, RefiningFindsTheClustersThatLloydMisses) {
  const Grid grid(7, 4900, 6);
  std::size_t missed = 0;
  for (unsigned seed = 0; seed < 10; ++seed) {
    const auto plain = grid.fit({.k = 49, .seed = seed});
    const auto refined = grid.fit({.k = 49, .seed = seed, .refine = true});
    missed += grid.all_found(plain) ? 0 : 1;
    EXPECT_TRUE(grid.all_found(refined)) << seed;
    EXPECT_LE(refined.inertia, plain.inertia) << seed;
  }
  EXPECT_GE(missed, 3);
}

TEST(Quality, AHierarchyComesNearAFlatFit) {
  const Grid grid(7, 9800, 6);
  const auto fit = grid.fit({.k = 400, .hierarchical = true});
  EXPECT_LT(fit.inertia, 1.25 * grid.fit({.k = 400}).inertia);
  EXPECT_GT(std::ranges::min(fit.sizes), 0);
}

TEST(Quality, ACapCostsLittle) {
  const Grid grid(7, 4900, 3);
  const auto free = grid.fit({.k = 70});
  const auto capped = grid.fit({.k = 70, .max_size = 87});
  EXPECT_GT(std::ranges::max(free.sizes), 100);
  EXPECT_EQ(std::ranges::max(capped.sizes), 87);
  EXPECT_LT(capped.inertia, 1.03 * free.inertia);
}

TEST(Quality, ACapHoldsWhenAllRowsAreAlike) {
  const std::vector<float> values(3000, 7);
  Log log;
  const auto fit = kmeans::fit<float>(Runtime(log.listen(on_cpu())), {{values.data(), 3000, 1}},
                                      {.k = 100, .max_size = 30});
  EXPECT_THAT(fit.sizes, testing::Each(30));
  EXPECT_EQ(fit.inertia, 0);
}

TEST(Quality, MiniBatchesSeeAllOfASortedFile) {
  std::vector<float> values;
  for (int row = 0; row < 100000; ++row) values.push_back(static_cast<float>(row));
  const auto fit = kmeans::fit<float>(Runtime(on_cpu()), {{values.data(), values.size(), 1}},
                                      {.k = 4, .batch = 64});
  EXPECT_THAT(fit.sizes, testing::Each(testing::AllOf(testing::Gt(22000), testing::Lt(28000))));
}

TEST(Quality, MiniBatchesKeepASmallClusterThatIsFarAway) {
  Grid grid(2, 20000, 8);
  for (std::size_t at = 0; at < 2 * 100; ++at) grid.values[at] += 500;
  EXPECT_EQ(std::ranges::min(grid.fit({.k = 5, .batch = 256}).sizes), 100);
}

TEST(Refusals, NameTheMethodsThatDoNotGoTogether) {
  const Grid grid(2, 101, 8);
  expect_refusal(grid, {.k = 4, .max_size = 25}, "The least possible is 26.");
  expect_refusal(grid, {.refine = true, .batch = 9}, "batch cannot be combined with refine");
  expect_refusal(grid, {.hierarchical = true, .batch = 9}, "with hierarchical");
  expect_refusal(grid, {.max_size = 50, .batch = 9}, "with max_size");
  expect_refusal(grid, {.sample = 50, .batch = 9}, "with sample");
  const Rows<float> rows{grid.values.data(), 101, 2};
  EXPECT_THAT(
      [&] {
        kmeans::fit<float>(grid.runtime, {rows, {}, rows.slice({0, 8})}, {.hierarchical = true});
      },
      testing::ThrowsMessage<Error>(testing::HasSubstr("cannot start from given ones")));
}

TEST(Refusals, CoverWeightsThatWouldOverflow) {
  const std::vector<double> values{0, 1e-9, 2e-9, 3e-9};
  const std::vector<double> weights(4, 1e308);
  EXPECT_THAT(
      [&] {
        kmeans::fit<double>(Runtime(on_cpu()), {{values.data(), 4, 1}, weights},
                            {.k = 1, .refine = true});
      },
      testing::ThrowsMessage<Error>(testing::HasSubstr("too large for this method")));
}

TEST(Refusals, LeaveAStreamsModelAsItWas) {
  Grid grid(2, 100, 8);
  kmeans::Result<float> model;
  kmeans::partial_fit<float>(grid.runtime, {{grid.values.data(), 100, 2}}, {.k = 4}, model);
  const std::vector<float> before = model.centroids;
  EXPECT_THROW(
      kmeans::partial_fit<float>(grid.runtime, {{grid.values.data(), 50, 4}}, {.k = 4}, model),
      Error);
  grid.values[9] = NAN;
  EXPECT_THROW(
      kmeans::partial_fit<float>(grid.runtime, {{grid.values.data(), 100, 2}}, {.k = 4}, model),
      BadData);
  EXPECT_EQ(model.centroids, before);
  EXPECT_EQ(model.seen.batches, 1);
}

}  // namespace
}  // namespace coexec::test
