// Picks rows with chances in proportion to weight × value, through exact sums in row order.
#pragma once

#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

template <Real T>
class Sampler {
 public:
  /// Values of one block may be set from one thread at a time.
  static constexpr std::size_t block = 512;

  /// Every value starts as `value`.
  Sampler(const Dataset<T>& data, T value);

  std::span<const T> values() const { return values_; }
  void set(std::size_t row, T value) {
    ExactSum& sum = sums_[row / block];
    sum.add_product(data_.weight(row), -values_[row]);
    sum.add_product(data_.weight(row), value);
    values_[row] = value;
  }

  /// Draw i of `random`, as a fraction of 2^64, picks the first row at which the running sum
  /// exceeds that fraction of the total. If the total is zero, the weights alone decide. Rows
  /// are numbered across all ranks.
  std::vector<std::size_t> pick(Random random, std::size_t count) const;

 private:
  const Dataset<T>& data_;
  SharedArray<T> values_;
  std::vector<ExactSum> sums_;
};

/// One row, by the weights alone, as a Sampler of ones would pick it.
template <Real T>
std::size_t pick_by_weight(const Dataset<T>& data, Random random);

}  // namespace coexec::kmeans
