// A k-d tree gives the definition's neighbours, ties included.
#include "apps/common/points.hpp"
#include "apps/common/tree.hpp"
#include "kernels/neighbours/search.hpp"
#include "tests/support/chooser.hpp"
#include "tests/support/hard_data.hpp"
#include "tests/support/targets.hpp"

namespace coexec::test {
namespace {

/// Returns the rows and boxes that a search measured, on average.
template <Real T>
std::size_t check_tree(Hazard hazard, std::size_t rows, std::size_t dims, std::size_t k,
                       unsigned seed) {
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  constexpr std::size_t count = 40;
  constexpr std::size_t first = 7;
  const std::vector<T> values = hard_data<T>(hazard, rows + count / 2, dims, seed);
  const Rows<T> base{values.data(), rows, dims};
  // Half of them are in the base.
  const Rows<T> queries =
      rows_of(values, dims).slice({rows - std::min(rows, count / 2), rows + count / 2});
  std::vector<Neighbour<T>> expected(queries.count * k);
  find_neighbours<T>(queries, {base, first}, expected);
  const KdTree<T> tree = build_tree(Runtime(on_cpu()), base, first);
  std::size_t measured = 0;
  on_every_target([&] {
    std::vector<Neighbour<T>> found(expected.size());
    measured = 0;
    for (std::size_t query = 0; query < queries.count; ++query)
      measured += tree_search<T>()(tree, queries[query].data(), {&found[query * k], k}, 0);
    EXPECT_TRUE(std::ranges::equal(found, expected, [](const auto& a, const auto& b) {
      return a.row == b.row && a.distance == b.distance;
    }));
  });
  return measured / queries.count;
}

TEST(KdTree, FindsTheDefinitionsNeighbours) {
  for (unsigned seed = 0; seed < 108 && !HasFailure(); ++seed) {
    Chooser choose(seed);
    const std::size_t rows = 1 + choose.below(choose.any(std::array{40, 700, 6000}));
    const std::size_t k = 1 + choose.below(std::min<std::size_t>(rows, seed % 5 == 0 ? 150 : 9));
    (seed % 2 == 0 ? check_tree<float>
                   : check_tree<double>)(static_cast<Hazard>(seed % hazard_count), rows,
                                         choose.any(std::array{1, 2, 3, 7, 16}), k, seed);
  }
}

TEST(KdTree, MeasuresFewRowsEvenAmongCopiesAndFarClusters) {
  for (const Hazard hazard :
       {Hazard::blobs, Hazard::lattice, Hazard::outliers, Hazard::tight_and_far}) {
    EXPECT_LT(check_tree<float>(hazard, 40000, 3, 8, 1), 1000) << static_cast<int>(hazard);
  }
}

}  // namespace
}  // namespace coexec::test
