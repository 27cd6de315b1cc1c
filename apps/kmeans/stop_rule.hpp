// Whether the centroids' movement is at most tolerance × the mean column variance.
//
// The exact variance costs many passes' time, and the answer rarely needs it. So it is known as an
// interval, which is narrowed only when a movement falls inside.
#pragma once

#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

/// A guess at the iterations of one start, when `done` are behind it. A fit that has not settled
/// tends to run as long again.
inline std::size_t likely_iterations(const Options& options, std::size_t done = 0) {
  constexpr std::size_t usual = 20;
  return options.iterations.value_or(std::min(options.max_iterations, std::max(usual, 2 * done)));
}

template <Real T>
class StopRule {
 public:
  StopRule(const Dataset<T>& data, double tolerance);

  bool settled(double movement);

 private:
  enum class Knowledge { ranges, estimate, exact };

  void estimate();
  void compute();

  const Dataset<T>& data_;
  double tolerance_;
  Knowledge knowledge_ = Knowledge::ranges;
  double low_ = 0;
  double high_ = 0;
};

}  // namespace coexec::kmeans
