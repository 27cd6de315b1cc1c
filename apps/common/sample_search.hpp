// Measures on a sample what a filter would leave to do.
#pragma once

#include <coexec/runtime.hpp>

#include "kernels/scorers/cpu/byte_quantiser.hpp"
#include "kernels/scorers/cpu/quantiser.hpp"

namespace coexec {

/// What a filter takes to score a pair, as a part of the definition's time.
template <Real T>
double word_filter_cost(std::size_t dims) {
  const auto terms = static_cast<double>(dims);
  return (0.55 * terms + 4) / (terms + 3) * sizeof(float) / sizeof(T);
}

template <Real T>
double byte_filter_cost(std::size_t dims) {
  return 0.25 * static_cast<double>(all_cost(dims)) / static_cast<double>(dims) * sizeof(float) /
         sizeof(T);
}

/// A small search that stands for a large one.
template <Real T>
class SampleSearch {
 public:
  /// Some of `rows`, each of which wants its `nearest` among `base`.
  SampleSearch(const Runtime& runtime, Rows<T> rows, Rows<T> base, std::size_t nearest = 1);

  /// The part of the pairs that are not wanted, but that the lower bound cannot rule out.
  double left_by(const ByteQuantiser<T>& quantiser) const;
  /// The part that have a row out of range, and then the same.
  std::pair<double, double> left_by(const Quantiser<T>& quantiser) const;

 private:
  const Runtime& runtime_;
  std::size_t dims_;
  std::vector<T> probes_;
  std::vector<T> base_;
  std::vector<T> distances_;
  std::vector<T> limits_;
  std::size_t wanted_ = 0;
};

}  // namespace coexec
