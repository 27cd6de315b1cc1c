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

}  // namespace coexec::test
