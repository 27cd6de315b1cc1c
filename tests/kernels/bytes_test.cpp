// Attacks the bounds of the 8-bit filter and of its prefixes: they must hold for the defined
// distance.
#include <numeric>

#include "apps/common/axes.hpp"
#include "apps/common/points.hpp"
#include "kernels/distance/distance.hpp"
#include "kernels/scorers/cpu/byte_quantiser.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/hard_data.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

/// How much of the way from the estimate to a bound some score went, at most.
struct Closeness {
  double to_lower = 0;
  double to_upper = 0;
};

/// Checks all the pairs, through each of the kernels.
template <Real T>
Closeness check_byte_bounds(const ByteQuantiser<T>& quantiser, Rows<T> rows, Rows<T> base) {
  const ByteScorer& scorer = *quantiser.format().scorer;
  const ByteBuffer bytes(quantiser, rows);
  BytePanel panel(quantiser.format(), base.count);
  fill(panel, 0, quantiser, base);
  std::vector<std::uint32_t> picks(rows.count);
  std::iota(picks.begin(), picks.end(), 0);
  std::vector<float> lower(rows.count * panel.padded);
  scorer.bound_all(bytes.rows(), picks, panel, lower.data(), panel.padded);
  const std::vector<float> limits(rows.count, std::numeric_limits<float>::infinity());
  BytePairs pairs;
  scorer.list_within(bytes.rows(), picks, panel, {.of_rows = limits.data()}, pairs);
  EXPECT_EQ(pairs.size(), rows.count * base.count);
  scorer.bound_pairs(bytes.rows(), panel, pairs);
  std::vector<T> distances(rows.count * base.count);
  distance_kernels<T>().all_pairs(rows, base, distances.data());

  // A row's limit is just its score for one slot, which must then be listed.
  std::vector<float> scores(rows.count);
  for (std::size_t row = 0; row < rows.count; ++row)
    scores[row] = quantiser.score(distances[row % base.count * rows.count + row]);
  BytePairs listed;
  scorer.list_within(bytes.rows(), picks, panel, {.of_rows = scores.data()}, listed);
  std::size_t own = 0;
  std::size_t needless = 0;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    const std::size_t row = listed.rows[i];
    own += std::cmp_equal(listed.slots[i], row % base.count) ? 1 : 0;
    needless += lower[row * panel.padded + listed.slots[i]] > scores[row] ? 1 : 0;
  }
  EXPECT_EQ(own, rows.count);
  EXPECT_EQ(needless, 0);

  Closeness closeness;
  std::size_t broken = 0;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const double score = quantiser.score(distances[pairs.slots[i] * rows.count + pairs.rows[i]]);
    const float together = lower[pairs.rows[i] * panel.padded + pairs.slots[i]];
    broken += together <= score && pairs.lower[i] <= score && score <= pairs.upper[i] ? 0 : 1;
    const double place = 2 * (score - pairs.lower[i]) / (pairs.upper[i] - pairs.lower[i]) - 1;
    closeness = {std::max(closeness.to_lower, -place), std::max(closeness.to_upper, place)};
  }
  EXPECT_EQ(broken, 0);
  return closeness;
}

template <Real T>
ByteQuantiser<T> prefix_of(const ByteQuantiser<T>& whole, Rows<T> rows, std::size_t count) {
  std::vector<float> centred(rows.count * whole.format().width);
  whole.centre(rows, centred.data());
  return whole.project(rows_of(
      principal_axes(Runtime(on_cpu()), rows_of(centred, whole.format().width), count), count));
}

template <Real T>
void attack_with_hazard(const ByteScorer& scorer, Hazard hazard, std::size_t dims, unsigned seed) {
  SCOPED_TRACE(testing::Message() << "hazard " << static_cast<int>(hazard) << ", " << dims);
  const std::vector<T> values = hard_data<T>(hazard, 70, dims, seed);
  const Rows<T> rows = rows_of(values, dims);
  const auto quantiser = ByteQuantiser<T>::fit(bulk_of(rows), scorer).value();
  const Rows<T> base = rows.slice({0, 1 + seed % 45});
  check_byte_bounds(quantiser, rows, base);
  if (dims > 32) check_byte_bounds(prefix_of(quantiser, rows, dims < 200 ? 32 : 96), rows, base);
}

TEST(ByteFilter, BoundsHoldOnHardData) {
  on_every_byte_scorer([](const ByteScorer& scorer) {
    unsigned seed = 0;
    for (int hazard = 0; hazard < hazard_count; ++hazard) {
      for (const std::size_t dims : {1, 33, 128, 200, 800}) {
        attack_with_hazard<float>(scorer, static_cast<Hazard>(hazard), dims, ++seed);
        attack_with_hazard<double>(scorer, static_cast<Hazard>(hazard), dims, ++seed);
      }
    }
  });
}

/// Makes rows that the quantiser's rotation turns into what a test wants.
class Unrotation {
 public:
  Unrotation(const ByteScorer& scorer, std::size_t dims)
      : quantiser(ByteQuantiser<float>::fit({std::vector<float>(dims), 1}, scorer).value()),
        dims_(dims),
        matrix_(dims * dims) {
    const Rotation rotation(dims);
    std::vector<std::uint8_t> bytes(dims);
    for (std::size_t j = 0; j < dims; ++j) {
      matrix_[j * dims + j] = 1;
      byte_rounding<float>().rotate_and_round(rotation, quantiser.format(), &matrix_[j * dims],
                                              bytes.data());
    }
  }

  template <class Value>
  void add(Value value) {
    std::vector<double> wanted(dims_);
    for (std::size_t j = 0; j < dims_; ++j) wanted[j] = value(j);
    for (std::size_t j = 0; j < dims_; ++j) {
      values_.push_back(static_cast<float>(
          std::transform_reduce(wanted.begin(), wanted.end(), &matrix_[j * dims_], 0.0)));
    }
  }
  Rows<float> rows() const { return rows_of(values_, dims_); }

  const ByteQuantiser<float> quantiser;

 private:
  std::size_t dims_;
  std::vector<float> matrix_;
  std::vector<float> values_;
};

// A sum that saturated or wrapped would be far outside its bounds.
TEST(ByteFilter, NoSumOverflowsWhereRowsAgreeInEveryColumn) {
  on_every_byte_scorer([](const ByteScorer& scorer) {
    for (const std::size_t dims : {32, 96, 160, 384, 800}) {
      Unrotation rows(scorer, dims);
      for (const double sign : {1, -1}) {
        for (const std::size_t period : {1, 2, 4, 8, 32, 1024}) {
          for (const std::size_t run : {1, 2, 3})
            rows.add([&](std::size_t j) { return j % period < run ? sign : 0; });
        }
        rows.add([&](std::size_t j) { return j % 2 == 0 ? sign : -sign; });
      }
      check_byte_bounds(rows.quantiser, rows.rows(), rows.rows());
      check_byte_bounds(rows.quantiser, rows.rows(), rows.rows().slice({0, 13}));
    }
  });
}

// Random errors cancel, and use a twentieth of the margin. These all point along the other row.
TEST(ByteFilter, TheMarginIsJustEnoughForTheWorstRounding) {
  on_every_byte_scorer([](const ByteScorer& scorer) {
    Unrotation rows(scorer, 128);
    for (const double sign : {1, -1}) {
      for (int step = 0; step < 100; ++step)
        rows.add([&](std::size_t j) { return sign * (j == 0 ? 1 : 0.2 + step / 500.0); });
    }
    const Closeness closeness = check_byte_bounds(rows.quantiser, rows.rows(), rows.rows());
    EXPECT_GT(closeness.to_lower, 0.9);
    EXPECT_GT(closeness.to_upper, 0.9);
  });
}

TEST(ByteFilter, BoundsHoldForRowsOfAnyLength) {
  on_every_byte_scorer([](const ByteScorer& scorer) {
    constexpr std::size_t dims = 40;
    std::vector<double> values = hard_data<double>(Hazard::blobs, 100, dims, 1);
    const auto quantiser =
        ByteQuantiser<double>::fit({std::vector<double>(dims), 1}, scorer).value();
    const auto prefix = prefix_of(quantiser, rows_of(values, dims), 32);
    for (std::size_t at = 0; at < values.size(); ++at)
      values[at] = std::ldexp(values[at], static_cast<int>(at / dims) * 4 - 200);
    check_byte_bounds(quantiser, rows_of(values, dims), rows_of(values, dims));
    check_byte_bounds(prefix, rows_of(values, dims), rows_of(values, dims));
  });
}

// Rows that the axes hold whole leave a prefix no margin but that of its rounding.
TEST(ByteFilter, APrefixOfAllThereIsIsTight) {
  on_every_byte_scorer([](const ByteScorer& scorer) {
    constexpr std::size_t dims = 256;
    std::vector<float> values = hard_data<float>(Hazard::blobs, 150, dims, 1);
    for (std::size_t at = 0; at < values.size(); ++at)
      values[at] = values[at - at % dims + at % 16];
    const Rows<float> rows = rows_of(values, dims);
    const auto prefix =
        prefix_of(ByteQuantiser<float>::fit(bulk_of(rows), scorer).value(), rows, 32);
    check_byte_bounds(prefix, rows, rows);
    const ByteBuffer bytes(prefix, rows);
    for (const ByteTerms& terms : std::span(bytes.rows().terms, rows.count))
      EXPECT_LT(terms.margin * terms.margin, 0.08 * terms.half);
  });
}

}  // namespace
}  // namespace coexec::test
