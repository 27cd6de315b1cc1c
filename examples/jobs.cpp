// The four jobs, as library calls.
#include <coexec/kmeans.hpp>
#include <coexec/knn.hpp>
#include <coexec/outliers.hpp>
#include <coexec/sort.hpp>

int main() {
  const std::vector<float> values{11, 0, 10, 1, 50};
  const coexec::Rows<float> rows{values.data(), values.size(), 1};
  const coexec::Runtime runtime;

  const auto clusters = coexec::kmeans::fit<float>(runtime, {rows}, {.k = 3});
  const auto neighbours = coexec::knn::search(runtime, rows, {.k = 1});
  const auto strongest = coexec::outliers::find(runtime, rows, {.k = 1, .top = 1});
  std::vector<std::int64_t> order(values.size());
  coexec::sort::indices<float>(runtime, values, order);

  const bool right = clusters.inertia == 1 && neighbours.indices[0] == 2 &&
                     strongest.outliers[0].row == 4 && order[0] == 1;
  return right ? 0 : 1;
}
