// Whether two results of a kernel differ by more than two compilers' rounding would explain.
#pragma once

#include <string_view>

namespace coexec::detail {

/// What is known of a buffer's contents.
struct Arithmetic {
  std::size_t unit = 1;  ///< These two are as in a Parameter.
  bool real = false;
  bool floats = false;  ///< The kernel computes with some. If not, its results must be equal.
  bool doubles = false;
};

struct Agreement {
  /// With floats, a few may be far apart: a comparison can go either way.
  bool holds(const Arithmetic& arithmetic) const {
    return apart <= (arithmetic.floats ? changed / 20 : 0);
  }

  std::size_t changed = 0;  ///< Words that either has changed, or 1 for any if they are equal.
  std::size_t apart = 0;    ///< Those of them whose values are not near each other.
};

/// `a` and `b` both began as `before`. Memory that is not declared as floats may still hold them,
/// or whole numbers that were rounded from them.
Agreement compare_loosely(std::string_view before, std::string_view a, std::string_view b,
                          const Arithmetic& arithmetic);

}  // namespace coexec::detail
