// docs/definitions.md, as plainly as it can be written. It shares only the random generator with
// the product.
#pragma once

#include <coexec/kmeans.hpp>

namespace coexec::test {

template <Real T>
struct Answer {
  std::vector<T> centroids;
  std::vector<Label> labels;
  double inertia = 0;
  std::size_t iterations = 0;
  bool converged = false;
};

template <Real T>
Answer<T> reference(const kmeans::Problem<T>& problem, const kmeans::Options& options);

/// Fits with the product, and expects the same bytes. Returns how many rows devices ran.
template <Real T>
std::size_t expect_answer(const Answer<T>& expected, Options schedule,
                          const kmeans::Problem<T>& problem, const kmeans::Options& options);

}  // namespace coexec::test
