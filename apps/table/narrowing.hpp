#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

namespace coexec::table {

/// Decides whether float32 can hold a column.
class Narrowing {
 public:
  void include(double value) {
    least_ = std::min(least_, value);
    greatest_ = std::max(greatest_, value);
    loss_ = std::max(loss_, std::abs(static_cast<float>(value) - value));
  }
  void include(const Narrowing& other) {
    least_ = std::min(least_, other.least_);
    greatest_ = std::max(greatest_, other.greatest_);
    loss_ = std::max(loss_, other.loss_);
  }

  bool overflows() const { return std::isinf(loss_); }
  /// No value moves by more than a millionth of the column's range.
  bool harmless() const {
    return loss_ == 0 || (!overflows() && loss_ <= 1e-6 * (greatest_ - least_));
  }

 private:
  double least_ = std::numeric_limits<double>::infinity();
  double greatest_ = -std::numeric_limits<double>::infinity();
  double loss_ = 0;
};

}  // namespace coexec::table
