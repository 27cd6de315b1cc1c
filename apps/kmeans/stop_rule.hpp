// Whether the centroids' movement is at most tolerance × the mean column variance.
//
// The exact variance costs many passes' time, and the answer rarely needs it. So it is known as an
// interval, which is narrowed only when a movement falls inside.
#pragma once

#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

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
