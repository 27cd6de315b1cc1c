#include "tests/apps/kmeans/reference.hpp"

#include <gtest/gtest.h>

#include "apps/distributed/collective.hpp"
#include "tests/apps/kmeans/reference_methods.hpp"

namespace coexec::test {

using plain::points_of;
using plain::Reference;

template <Real T>
Answer<T> reference(const kmeans::Problem<T>& problem, const kmeans::Options& options) {
  Reference<T> all{points_of(problem.rows, options.metric),
                   {problem.weights.begin(), problem.weights.end()},
                   options};
  all.weights.resize(problem.rows.count, 1);
  const std::size_t rows = all.rows.size();
  Reference<T> fitted = all;
  if (options.sample > 0) {
    fitted = all.sampled(options.sample, Random(options.seed).step(0));
    fitted.options.max_size = (options.max_size * options.sample + rows - 1) / rows;
  }
  const plain::Points<T> given = points_of(problem.start, options.metric);
  const bool one_start = !given.empty() || options.init == kmeans::Init::first;
  Answer<T> best;
  for (std::size_t start = 0; start < (one_start ? 1 : options.starts); ++start) {
    const Random random = Random(options.seed).step(start + 1);
    const Answer<T> answer = options.hierarchical ? plain::hierarchy(fitted, random)
                             : options.batch > 0
                                 ? plain::batches(fitted, given, random)
                                 : fitted.lloyd(given.empty() ? fitted.seed(random) : given);
    if (start == 0 || answer.inertia < best.inertia) best = answer;
  }
  if (options.refine) best = plain::refine(fitted, best);
  if (plain::too_full(fitted, best)) best = plain::cap(fitted, best);
  if (options.sample == 0) return best;
  best = all.label(best);
  return plain::too_full(all, best) ? all.with(best, plain::auction(all, all.centroids_of(best)))
                                    : best;
}

template <Real T>
Answer<T> reference_stream(std::span<const kmeans::Problem<T>> batches,
                           const kmeans::Options& options) {
  plain::Stream<T> stream{points_of(batches[0].start, options.metric)};
  Answer<T> answer;
  for (const kmeans::Problem<T>& problem : batches) {
    Reference<T> batch{points_of(problem.rows, options.metric),
                       {problem.weights.begin(), problem.weights.end()},
                       options};
    batch.weights.resize(problem.rows.count, 1);
    if (stream.centroids.empty()) stream.centroids = batch.seed(Random(options.seed).step(1));
    answer = batch.with(answer, batch.nearest(stream.centroids));
    stream.update(batch);
  }
  answer.centroids = plain::flat(stream.centroids);
  return answer;
}

template <Real T>
Answer<T> reference_prediction(const kmeans::Problem<T>& problem, Metric metric) {
  const double tolerance =
      2 * (std::numeric_limits<T>::epsilon() + (problem.rows.dims + 2.0) * 0x1p-52);
  Answer<T> answer;
  for (std::vector<T> centroid : points_of(problem.start, Metric::euclidean)) {
    double squares = 0;
    for (const double value : centroid) squares += value * value;
    if (metric == Metric::cosine && std::abs(squares - 1) > tolerance)
      centroid = plain::unit(centroid);
    answer.centroids.insert(answer.centroids.end(), centroid.begin(), centroid.end());
  }
  const Reference<T> all{points_of(problem.rows, metric),
                         std::vector<T>(problem.rows.count, 1),
                         {.k = problem.start.count}};
  return all.label(answer);
}

template <Real T>
void expect_answer(const Answer<T>& expected, const Runtime& runtime,
                   const kmeans::Problem<T>& problem, const kmeans::Options& options) {
  const kmeans::Result<T> result = kmeans::fit(runtime, problem, options);
  EXPECT_TRUE(bytes_of<T>(result.centroids) == bytes_of<T>(expected.centroids));
  EXPECT_TRUE(bytes_of<Label>(result.labels) == bytes_of<Label>(expected.labels));
  EXPECT_EQ(result.inertia, expected.inertia);
  EXPECT_EQ(result.iterations, expected.iterations);
  EXPECT_EQ(result.converged, expected.converged);
}

template Answer<float> reference(const kmeans::Problem<float>&, const kmeans::Options&);
template Answer<double> reference(const kmeans::Problem<double>&, const kmeans::Options&);
template Answer<float> reference_stream(std::span<const kmeans::Problem<float>>,
                                        const kmeans::Options&);
template Answer<double> reference_stream(std::span<const kmeans::Problem<double>>,
                                         const kmeans::Options&);
template Answer<float> reference_prediction(const kmeans::Problem<float>&, Metric);
template Answer<double> reference_prediction(const kmeans::Problem<double>&, Metric);
template void expect_answer(const Answer<float>&, const Runtime&, const kmeans::Problem<float>&,
                            const kmeans::Options&);
template void expect_answer(const Answer<double>&, const Runtime&, const kmeans::Problem<double>&,
                            const kmeans::Options&);

}  // namespace coexec::test
