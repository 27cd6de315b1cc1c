#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

namespace coexec::detail {

/// An estimate from recent timings. It follows the median of the last three, so one spike does not
/// move it and a lasting change moves it in two. Changes small enough to be noise are averaged.
class Recent {
 public:
  void add(double timing) {
    constexpr double noise = 0.15;
    constexpr double memory = 6;
    timings_[count_++ % timings_.size()] = timing;
    const double surprise = median() - value_;
    const bool changed = count_ <= timings_.size() || std::abs(surprise) > noise * value_;
    averaged_ = changed ? 1 : std::min(memory, averaged_ + 1);
    value_ += surprise / averaged_;
  }
  void clear() { *this = {}; }
  double last() const { return timings_[(count_ + timings_.size() - 1) % timings_.size()]; }
  bool known() const { return count_ > 0; }
  double value() const { return value_; }

 private:
  /// Of only two it takes the less, since spikes go up.
  double median() const {
    const auto [a, b, c] = timings_;
    if (count_ < 3) return count_ == 1 ? a : std::min(a, b);
    return std::max(std::min(a, b), std::min(std::max(a, b), c));
  }

  std::array<double, 3> timings_{};
  std::size_t count_ = 0;
  double value_ = 0;
  double averaged_ = 0;
};

}  // namespace coexec::detail
