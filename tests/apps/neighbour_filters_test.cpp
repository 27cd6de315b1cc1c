// Each way to search is chosen where it should be, and gives the bytes of the definition alone.
#include <coexec/knn.hpp>
#include <coexec/outliers.hpp>

#include "apps/common/points.hpp"
#include "kernels/neighbours/search.hpp"
#include "tests/support/chooser.hpp"
#include "tests/support/hard_data.hpp"
#include "tests/support/route.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

/// The last rows are the queries, and are in the base too.
template <Real T>
void expect_search(const std::vector<T>& values, std::size_t dims, std::size_t count, std::size_t k,
                   const Route& route, const Options& schedule = on_cpu()) {
  const Rows<T> base = rows_of(values, dims);
  const Rows<T> queries = base.slice({base.count - count, base.count});
  const auto plain =
      knn::search(Runtime(on_cpu()), base, queries, {.k = k, .kernel = Kernel::plain});
  expect_route(schedule, route, [&](const Runtime& runtime) {
    const auto found = knn::search(runtime, base, queries, {.k = k});
    EXPECT_TRUE(std::ranges::equal(found.indices, plain.indices));
    EXPECT_TRUE(std::ranges::equal(found.distances, plain.distances));
  });
}

template <Real T>
void expect_outliers(const std::vector<T>& values, std::size_t dims, outliers::Options options,
                     const Route& route) {
  const auto find = [&](const Runtime& runtime, Kernel kernel) {
    options.kernel = kernel;
    std::vector<std::pair<std::size_t, double>> found;
    for (const auto [row, score] : outliers::find(runtime, rows_of(values, dims), options).outliers)
      found.emplace_back(row, score);
    return found;
  };
  const auto plain = find(Runtime(on_cpu()), Kernel::plain);
  expect_route(on_cpu(), route,
               [&](const Runtime& runtime) { EXPECT_EQ(find(runtime, Kernel::automatic), plain); });
}

TEST(SearchPaths, ATreeServesAFewColumns) {
  const Route route{"through a k-d tree"};
  for (unsigned seed = 0; seed < hazard_count; ++seed) {
    SCOPED_TRACE(testing::Message() << "hazard " << seed);
    const auto hazard = static_cast<Hazard>(seed);
    // Most of its distances underflow to zero, and a tree must see all those ties.
    if (hazard == Hazard::wide_range) continue;
    const outliers::Options options{1 + seed, seed % 3 == 0 ? 300U : 7U,
                                    seed % 2 == 0 ? outliers::Score::kth : outliers::Score::mean};
    expect_search(hard_data<float>(hazard, 4000, 2, seed), 2, 2100, 5, route);
    expect_outliers(hard_data<float>(hazard, 4000, 2, seed), 2, options, route);
    expect_outliers(hard_data<double>(hazard, 4000, 1, seed), 1, options, route);
  }
}

TEST(SearchPaths, EachTileOfABaseGetsATreeWhateverADeviceDoes) {
  const std::vector<float> values = hard_data<float>(Hazard::near_ties, 12000, 3, 1);
  Options schedule = on_device(Split::fixed(10));
  schedule.device_memory = 400000;
  expect_search(values, 3, 2100, 4, {"through a k-d tree", " runs "}, schedule);
  schedule = on_cpu();
  schedule.host_memory = 1 << 16;
  expect_search(values, 3, 2100, 4, {"through a k-d tree"}, schedule);
}

TEST(SearchPaths, RowsThatFillTheirColumnsGetNoTree) {
  std::vector<float> values(4000 * 16);
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] = static_cast<float>(Random(1).below(at, 999));
  expect_search(values, 16, 2100, 5, {"through the 16-bit filter$"});
}

TEST(SearchPaths, WideRowsGoThroughEightBits) {
  if (byte_scorers().empty()) GTEST_SKIP() << "this processor has no 8-bit filter";
  const std::vector<float> values = fading_data<float>(8000, 192, 900, 1);
  expect_search(values, 192, 300, 5, {"through the 8-bit filter"});
  expect_search(values, 192, 5000, 3, {"through a prefix of"});
  Options schedule = on_cpu();
  schedule.host_memory = 1 << 20;
  expect_search(values, 192, 300, 5, {"through the 8-bit filter"}, schedule);
  for (const auto score : {outliers::Score::kth, outliers::Score::mean})
    expect_outliers(values, 192, {4, 5, score}, {"searches .* the 8-bit filter"});
}

TEST(SearchPaths, AFilterIsRescaledOrDroppedWhereItDecidesLittle) {
  expect_search(with_codes(hard_data<float>(Hazard::blobs, 8000, 20, 1), 20, 12), 20, 300, 5,
                {"16-bit filter, rescaled"});
  const std::vector<float> tight = hard_data<float>(Hazard::tight_and_far, 8000, 20, 1);
  expect_search(tight, 20, 300, 5, {"through the definition alone"});
  // Too small a job to try the filter first.
  Options schedule = on_cpu();
  schedule.chunk = 32;
  expect_search(std::vector(tight.begin(), tight.begin() + 4000 * 20), 20, 500, 5,
                {"dropped its filter"}, schedule);
}

/// Whatever a sample would say of it, and with the base in two parts. Returns the queries given up.
template <Real T>
std::size_t force_filter(const ScanFilter<T>& filter, Rows<T> rows, std::size_t k) {
  const Rows<T> queries = rows.slice({0, 37});
  const Packing<T> packing(filter, rows);
  packing.pack({0, rows.count});
  std::vector<Neighbour<T>> expected(queries.count * k);
  find_neighbours<T>(queries, {rows}, expected);
  std::vector<Neighbour<T>> found(expected.size());
  std::size_t given_up = 0;
  for (const Range part : {Range{rows.count / 4, rows.count}, Range{0, rows.count / 4}})
    given_up += find_neighbours<T>(queries, packing.points().slice(part), found);
  EXPECT_TRUE(std::ranges::equal(found, expected, {}, &Neighbour<T>::row, &Neighbour<T>::row));

  // Levels that some distance meets exactly, or misses by the least.
  const T edge = expected[k - 1].distance;
  const std::array<T, level_count> levels{std::nextafter(edge, T{-1}), edge, 2 * edge, -1};
  std::vector<std::uint32_t> exact(queries.count * level_count);
  std::vector<std::uint32_t> sure(exact.size());
  count_neighbours<T>(queries, {rows}, levels, exact.data());
  count_neighbours<T>(queries, packing.points(), levels, sure.data());
  EXPECT_TRUE(std::ranges::equal(sure, exact, std::less_equal()));
  return given_up;
}

template <Real T>
std::size_t force_bytes(const ByteScorer& scorer, Hazard hazard, std::size_t dims, unsigned seed) {
  SCOPED_TRACE(testing::Message() << "hazard " << static_cast<int>(hazard) << ", " << dims);
  const std::vector<T> values = hard_data<T>(hazard, 2400, dims, seed);
  const Rows<T> rows = rows_of(values, dims);
  ScanFilter<T> filter{.bytes = ByteQuantiser<T>::fit(bulk_of(rows), scorer).value()};
  std::vector<float> axes(filter.bytes->format().width * 32);
  for (std::size_t j = 0; j < 32; ++j) axes[j * 32 + j] = 1;
  if (seed % 2 == 0) filter.prefix = filter.bytes->project(rows_of(axes, 32));
  return force_filter(filter, rows, 1 + seed % 7);
}

TEST(SearchPaths, EightBitsAreRightEvenWhereTheyDecideNothing) {
  on_every_byte_scorer([](const ByteScorer& scorer) {
    unsigned seed = 0;
    for (int hazard = 0; hazard < hazard_count; ++hazard) {
      force_bytes<float>(scorer, static_cast<Hazard>(hazard), 3, ++seed);
      force_bytes<float>(scorer, static_cast<Hazard>(hazard), 36, ++seed);
      force_bytes<double>(scorer, static_cast<Hazard>(hazard), 9, ++seed);
    }
    EXPECT_EQ(force_bytes<float>(scorer, Hazard::blobs, 36, 5), 0);
    EXPECT_GT(force_bytes<float>(scorer, Hazard::tight_and_far, 36, 5), 30);
  });
}

}  // namespace
}  // namespace coexec::test
