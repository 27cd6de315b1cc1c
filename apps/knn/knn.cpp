#include <cmath>

#include <coexec/knn.hpp>

#include "apps/knn/search_rows.hpp"
#include "kernels/common/float_mode.hpp"

namespace coexec::knn {
namespace {

/// With no queries, a row finds one neighbour more, and leaves out itself, or else the last.
template <Real T>
Result<T> run(const Runtime& runtime, Rows<T> base, std::optional<Rows<T>> given,
              const Options& options) {
  const StandardFloatMode mode;
  const std::size_t k = options.k;
  const std::size_t others = base.count - std::min<std::size_t>(base.count, given ? 0 : 1);
  check_shapes(base, given);
  if (k == 0) throw Error("k must be at least 1");
  if (k > others) {
    throw Error("k is " + std::to_string(k) + ", but the number of " +
                (given ? "rows to search" : "other rows") + " is only " + std::to_string(others));
  }
  if (given && given->count == 0) return {};

  const std::size_t found = given ? k : k + 1;
  runtime.expect(work_of_search(runtime, base, given.value_or(base).count, found, options.kernel));
  const SearchRows<T> rows(runtime, base, given, options.metric);
  const Rows<T> queries = rows.queries;
  const SharedArray<Neighbour<T>> lists =
      Index<T>(runtime, rows.base, rows.extent, options.kernel, {queries, queries.count, {found}})
          .search(queries, found);
  Result<T> result{runtime.allocate<std::int64_t>(queries.count * k),
                   runtime.allocate<T>(queries.count * k)};
  runtime.for_each(queries.count, light_chunk(4 * k), in_standard_mode([&](Range some) {
                     for (std::size_t query = some.begin; query < some.end; ++query) {
                       const Neighbour<T>* next = &lists[query * found];
                       for (std::size_t at = query * k; at < (query + 1) * k; ++at, ++next) {
                         if (!given && next->row == query) ++next;
                         result.indices[at] = next->row;
                         result.distances[at] = std::sqrt(next->distance);
                       }
                     }
                   }));
  return result;
}

}  // namespace

template <Real T>
Result<T> search(const Runtime& runtime, Rows<T> base, Rows<T> queries, const Options& options) {
  return run<T>(runtime, base, queries, options);
}

template <Real T>
Result<T> search(const Runtime& runtime, Rows<T> rows, const Options& options) {
  return run<T>(runtime, rows, std::nullopt, options);
}

std::vector<Label> vote(const Runtime& runtime, std::span<const std::int64_t> indices,
                        std::size_t k, std::span<const Label> labels) {
  if (k == 0 || indices.size() % k != 0) throw Error("the indices are not k for each query");
  std::vector<Label> winners(indices.size() / k);
  runtime.for_each(winners.size(), light_chunk(16 * k), [&](Range some) {
    std::vector<Label> ballots(k);
    for (std::size_t query = some.begin; query < some.end; ++query) {
      std::ranges::transform(indices.subspan(query * k, k), ballots.begin(), [&](std::size_t row) {
        if (row >= labels.size()) throw Error("a neighbour has no label");
        return labels[row];
      });
      std::ranges::sort(ballots);
      for (std::size_t at = 0, most = 0; at + most < k; ++at) {
        for (; at + most < k && ballots[at + most] == ballots[at]; ++most)
          winners[query] = ballots[at];
      }
    }
  });
  return winners;
}

template Result<float> search(const Runtime&, Rows<float>, Rows<float>, const Options&);
template Result<float> search(const Runtime&, Rows<float>, const Options&);
template Result<double> search(const Runtime&, Rows<double>, Rows<double>, const Options&);
template Result<double> search(const Runtime&, Rows<double>, const Options&);

}  // namespace coexec::knn
