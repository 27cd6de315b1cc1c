#include "apps/kmeans/stop_rule.hpp"

#include <mutex>

#include "apps/common/moments.hpp"
#include "kernels/common/float_mode.hpp"

namespace coexec::kmeans {

// No value is farther from its column's mean than the column is wide. The 1% covers rounding.
template <Real T>
StopRule<T>::StopRule(const Dataset<T>& data, double tolerance)
    : data_(data), tolerance_(tolerance) {
  for (std::size_t column = 0; column < data.rows().dims; ++column) {
    const double width =
        static_cast<double>(data.extent().greatest[column]) - data.extent().least[column];
    high_ += 1.01 * width * width / static_cast<double>(data.rows().dims);
  }
}

template <Real T>
bool StopRule<T>::settled(double movement) {
  if (tolerance_ == 0) return movement == 0;
  for (;;) {
    if (movement <= tolerance_ * low_) return true;
    if (movement > tolerance_ * high_) return false;
    if (knowledge_ == Knowledge::ranges) {
      estimate();
    } else {
      compute();
    }
  }
}

// Sums about the first row in ordinary doubles. With n rows, and in roundings (ε / 2) of a column's
// mean squared offset, which is no less than its variance or its squared shift:
//  - The mean squared offset errs by n + 3, and the squared shift by 2n + 5.
//  - Their difference, and its mean over the d columns, add d + 1.
//  - The definition's own differences, squares and quotient add 4.
// That is under 2(n + d + 8)ε, which is doubled for the terms of higher order. The definition also
// rounds the mean, which adds the square of that error: `ulp` is four times as much, and so covers
// the error of the shift that it is made from.
template <Real T>
void StopRule<T>::estimate() {
  const StoredRows<T> rows = data_.rows();
  const std::vector<T> first = data_.fetch({0});
  const std::vector<double> origin(first.begin(), first.end());
  std::vector<double> sums(rows.dims);
  std::vector<double> squares(rows.dims);
  std::mutex mutex;
  data_.runtime().for_each(
      rows.count, light_chunk(rows.dims), in_standard_mode([&](Range chunk) {
        std::vector<double> own_sums(rows.dims);
        std::vector<double> own_squares(rows.dims);
        rows.slice(chunk).for_blocks([&](Rows<T> block, std::size_t /*first*/) {
          for (std::size_t row = 0; row < block.count; ++row) {
            const T* values = block[row].data();
            for (std::size_t j = 0; j < rows.dims; ++j) {
              const double offset = values[j] - origin[j];
              own_sums[j] += offset;
              own_squares[j] += offset * offset;
            }
          }
        });
        const std::lock_guard lock(mutex);
        for (std::size_t j = 0; j < rows.dims; ++j) {
          sums[j] += own_sums[j];
          squares[j] += own_squares[j];
        }
      }));

  for (std::vector<double>* own : {&sums, &squares}) {
    const std::vector<double> all = data_.ranks().template join<double>(*own);
    std::ranges::fill(*own, 0);
    for (std::size_t at = 0; at < all.size(); ++at) (*own)[at % rows.dims] += all[at];
  }
  constexpr double epsilon = std::numeric_limits<double>::epsilon();
  const auto count = static_cast<double>(data_.place().all);
  const auto dims = static_cast<double>(rows.dims);
  double variance = 0;
  double error = std::numeric_limits<double>::min();
  for (std::size_t j = 0; j < rows.dims; ++j) {
    const double shift = sums[j] / count;
    const double ulp = squares[j] > 0 ? 2 * epsilon * (std::abs(origin[j]) + std::abs(shift)) : 0;
    variance += (squares[j] / count - shift * shift) / dims;
    error += (4 * (count + dims + 8) * epsilon * squares[j] / count + ulp * ulp) / dims;
  }
  if (std::isfinite(variance + error)) {
    low_ = std::max(0.0, variance - error);
    high_ = variance + error;
  }
  knowledge_ = Knowledge::estimate;
}

template <Real T>
void StopRule<T>::compute() {
  ExactSum total;
  for (const ExactSum& column : moments(data_.runtime(), data_.rows(), data_.ranks()).squares)
    total += column;
  low_ = high_ =
      total.over<double>(ExactSum(static_cast<double>(data_.place().all * data_.rows().dims)));
  knowledge_ = Knowledge::exact;
}

template class StopRule<float>;
template class StopRule<double>;

}  // namespace coexec::kmeans
