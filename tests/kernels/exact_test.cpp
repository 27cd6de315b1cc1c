// Exact sums against rational arithmetic.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "kernels/exact/cluster_sums.hpp"
#include "tests/support/exact.hpp"
#include "tests/support/hard_data.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

/// Any finite double, by its bits.
double any_double() {
  const auto value =
      std::bit_cast<double>(*rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>()));
  return std::isfinite(value) ? value : std::numeric_limits<double>::denorm_min();
}

RC_GTEST_PROP(ExactSum, RoundsAnyQuotientOnce, (std::uint8_t terms)) {
  ExactSum sum;
  Exact expected;
  for (int term = 0; term < terms % 8; ++term) {
    const double a = any_double();
    const double b = any_double();
    sum.add_product(a, b);
    expected += Exact(a) * b;
    // Huge terms that cancel must leave the small ones whole.
    if (term % 2 == 0) continue;
    sum.add_product(-a, b);
    expected -= Exact(a) * b;
  }
  const double divisor = std::abs(any_double());
  RC_PRE(divisor > 0);
  RC_ASSERT(sum.sign() == sgn(expected));
  RC_ASSERT(sum.rounded() == rounded<double>(expected));
  RC_ASSERT(sum.over<double>(ExactSum(divisor)) == rounded<double>(expected / divisor));
  RC_ASSERT(sum.over<float>(ExactSum(divisor)) == rounded<float>(expected / divisor));
}

TEST(ExactSum, BreaksTiesToEvenAndSeesTheLastBit) {
  const auto sum_of = [](std::initializer_list<double> terms) {
    ExactSum sum;
    for (const double term : terms) sum.add(term);
    return sum.rounded();
  };
  EXPECT_EQ(sum_of({1, 0x1p-53}), 1);
  EXPECT_EQ(sum_of({1, 0x1p-53, 0x1p-1074}), 1 + 0x1p-52);
  EXPECT_EQ(sum_of({1 + 0x1p-52, 0x1p-53}), 1 + 0x1p-51);
  EXPECT_EQ(sum_of({-1 - 0x1p-52, -0x1p-53, 0x1p-1074}), -1 - 0x1p-52);
  EXPECT_EQ(sum_of({1e308, 1e308, -1e308}), 1e308);
}

template <Real T>
void expect_exact_means(Hazard hazard, bool weighted) {
  constexpr std::size_t count = 200;
  constexpr std::size_t dims = 11;
  const std::vector<T> values = hard_data<T>(hazard, count, dims, 1);
  const Rows<T> rows{values.data(), count, dims};
  std::vector<T> weights = hard_data<T>(Hazard::wide_range, weighted ? count : 0, 1, 2);
  for (T& weight : weights) weight = std::abs(weight);
  Extent<T> extent(dims);
  extent.include(rows);
  Extent<T> weight_extent(1);
  weight_extent.include(Rows<T>{weights.data(), weights.size(), 1});
  const SumLayout layout(extent, weighted ? &weight_extent : nullptr, count);

  // Everything goes to cluster 0, and then every row but each third moves on.
  std::vector<Move> moves;
  for (std::size_t row = 0; row < count; ++row) {
    moves.push_back({row, no_label, 0});
    if (row % 3 != 0) moves.push_back({row, 0, 1});
  }
  std::vector<Word> sums(2 * layout.stride());
  apply_moves<T>(layout, rows, weights, moves, sums.data());
  const std::span cluster = std::span(sums).first(layout.stride());
  carry(layout, cluster);
  std::vector<T> centroid(dims);
  mean<T>(layout, cluster, centroid);

  for (std::size_t j = 0; j < dims; ++j) {
    Exact sum;
    Exact weight;
    for (std::size_t row = 0; row < count; row += 3) {
      const double own = weighted ? weights[row] : 1;
      sum += Exact(own) * static_cast<double>(rows[row][j]);
      weight += own;
    }
    EXPECT_EQ(centroid[j], rounded<T>(sum / weight)) << "hazard " << static_cast<int>(hazard);
  }
}

// The first two rows put each column's mean on a midpoint, and the third may tip it by far less
// than float64 holds.
TEST(ClusterSums, GiveExactMeansAtAndBesideMidpoints) {
  constexpr std::size_t dims = 24;
  std::vector<float> values(4 * dims);
  for (std::size_t j = 0; j < dims; ++j) {
    const float sign = j % 2 == 0 ? 1 : -1;
    values[j] = sign * (1 + static_cast<float>(j >> 1) * 0x1p-23F);
    values[dims + j] = std::nextafter(values[j], 2 * sign);
    values[2 * dims + j] = std::array{0.0F, 0x1p-70F, -0x1p-70F}.at(j / 8);
  }
  const Rows<float> rows{values.data(), 4, dims};
  Extent<float> extent(dims);
  extent.include(rows);
  const SumLayout layout(extent, static_cast<const Extent<float>*>(nullptr), rows.count);
  std::vector<Word> sums(layout.stride());
  std::vector<Move> moves;
  for (std::size_t row = 0; row < rows.count; ++row) moves.push_back({row, no_label, 0});
  apply_moves<float>(layout, rows, {}, moves, sums.data());
  carry(layout, sums);
  on_every_target([&] {
    std::vector<float> centroid(dims);
    EXPECT_EQ(quick_means(layout, sums.data(), {4, 0x1p-48, true}, 0, centroid.data()), 8);
    mean<float>(layout, sums, centroid);
    for (std::size_t j = 0; j < dims; ++j) {
      const Exact sum = Exact(rows[0][j]) + rows[1][j] + rows[2][j];
      EXPECT_EQ(centroid[j], rounded<float>(sum / 4)) << "column " << j;
    }
  });
}

TEST(ClusterSums, GiveExactMeansAfterRowsLeave) {
  on_every_target([] {
    for (int hazard = 0; hazard < hazard_count; ++hazard) {
      for (const bool weighted : {false, true}) {
        expect_exact_means<float>(static_cast<Hazard>(hazard), weighted);
        expect_exact_means<double>(static_cast<Hazard>(hazard), weighted);
      }
    }
  });
}

}  // namespace
}  // namespace coexec::test
