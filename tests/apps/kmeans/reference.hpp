// docs/definitions.md, as plainly as it can be written. It shares only the random generator with
// the product.
#pragma once

#include "tests/apps/kmeans/answer.hpp"

namespace coexec::test {

template <Real T>
Answer<T> reference(const kmeans::Problem<T>& problem, const kmeans::Options& options);

/// After a call of partial_fit() for each.
template <Real T>
Answer<T> reference_stream(std::span<const kmeans::Problem<T>> batches,
                           const kmeans::Options& options);

/// Of the centroids in `problem.start`, with no weights.
template <Real T>
Answer<T> reference_prediction(const kmeans::Problem<T>& problem, Metric metric);

/// Fits with the product, and expects the same bytes.
template <Real T>
void expect_answer(const Answer<T>& expected, const Runtime& runtime,
                   const kmeans::Problem<T>& problem, const kmeans::Options& options);

/// The same, and returns how many rows devices ran.
template <Real T>
std::size_t expect_answer(const Answer<T>& expected, Options schedule,
                          const kmeans::Problem<T>& problem, const kmeans::Options& options) {
  std::size_t on_devices = 0;
  schedule.on_pass = [&](const PassStats& pass) { on_devices += pass.items - pass.sides[0].items; };
  expect_answer(expected, Runtime(schedule), problem, options);
  return on_devices;
}

}  // namespace coexec::test
