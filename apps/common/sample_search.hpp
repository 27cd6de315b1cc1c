// Measures on a sample what a filter would leave to do.
#pragma once

#include <coexec/runtime.hpp>

#include "kernels/common/stored_rows.hpp"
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

/// What a query wants of a base: so many nearest rows, or else all up to a squared distance.
template <Real T>
struct Wanted {
  std::size_t nearest = 1;
  std::optional<T> within;
};

/// A small search that stands for a large one.
template <Real T>
class SampleSearch {
 public:
  /// With some of `rows` as the queries.
  SampleSearch(const Runtime& runtime, StoredRows<T> rows, Rows<T> base, Wanted<T> wanted = {});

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
