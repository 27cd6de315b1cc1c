#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace coexec::table {

/// Decides whether float32 can hold a column.
class Narrowing {
 public:
  void include(double value) {
    least_ = std::min(least_, value);
    greatest_ = std::max(greatest_, value);
    loss_ = std::max(loss_, loss_of(value));
  }
  void include(const Narrowing& other) {
    least_ = std::min(least_, other.least_);
    greatest_ = std::max(greatest_, other.greatest_);
    loss_ = std::max(loss_, other.loss_);
  }

  double magnitude() const { return std::max(-least_, greatest_); }
  bool overflows() const { return std::isinf(loss_); }
  /// No value moves by more than a millionth of the column's range.
  bool harmless() const {
    return loss_ == 0 || (!overflows() && loss_ <= 1e-6 * (greatest_ - least_));
  }

 private:
  friend class RowNarrowing;

  static double loss_of(double value) { return std::abs(static_cast<float>(value) - value); }

  double least_ = std::numeric_limits<double>::infinity();
  double greatest_ = -std::numeric_limits<double>::infinity();
  double loss_ = 0;
};

/// The same for every column of a row at once, which vectorises.
class RowNarrowing {
 public:
  explicit RowNarrowing(std::size_t columns)
      : least_(columns, Narrowing().least_),
        greatest_(columns, Narrowing().greatest_),
        loss_(columns) {}

  /// NaN counts for nothing.
  void include(const double* __restrict values) {
    for (std::size_t j = 0; j < loss_.size(); ++j) {
      least_[j] = std::min(least_[j], values[j]);
      greatest_[j] = std::max(greatest_[j], values[j]);
      loss_[j] = std::max(loss_[j], Narrowing::loss_of(values[j]));
    }
  }
  Narrowing operator[](std::size_t j) const {
    Narrowing column;
    column.least_ = least_[j];
    column.greatest_ = greatest_[j];
    column.loss_ = loss_[j];
    return column;
  }

 private:
  std::vector<double> least_;
  std::vector<double> greatest_;
  std::vector<double> loss_;
};

}  // namespace coexec::table
