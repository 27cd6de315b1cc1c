#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace coexec::detail {

/// The median of the last three timings: one spike does not move it, and a lasting change moves it
/// in two. Of only two it takes the less, since spikes go up.
class Recent {
 public:
  void add(double value) { values_[count_++ % values_.size()] = value; }
  void clear() { count_ = 0; }
  double last() const { return values_[(count_ + values_.size() - 1) % values_.size()]; }
  bool known() const { return count_ > 0; }

  double value() const {
    const auto [a, b, c] = values_;
    if (count_ < 2) return count_ == 0 ? 0 : a;
    if (count_ == 2) return std::min(a, b);
    return std::max(std::min(a, b), std::min(std::max(a, b), c));
  }

 private:
  std::array<double, 3> values_{};
  std::size_t count_ = 0;
};

}  // namespace coexec::detail
