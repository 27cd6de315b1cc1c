#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

namespace coexec {

/// Sits out ever more turns, up to a limit, while something keeps failing.
class BackOff {
 public:
  explicit BackOff(std::size_t longest) : longest_(longest) {}

  /// Turns to go before it is tried again.
  std::size_t wait() const { return wait_; }
  /// After each turn. One that was sat out counts as failed.
  void turn(bool failed) {
    if (!failed) {
      wait_ = next_ = 0;
    } else if (wait_ > 0) {
      --wait_;
    } else {
      wait_ = std::exchange(next_, std::clamp<std::size_t>(2 * next_, 1, longest_));
    }
  }

 private:
  std::size_t longest_;
  std::size_t wait_ = 0;
  std::size_t next_ = 0;
};

}  // namespace coexec
