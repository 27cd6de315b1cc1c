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

/// `a` and `b` both began as `before`, and come from this `part` of a range. Memory that is not
/// declared as floats may still hold them, or whole numbers that were rounded from them.
bool agree_loosely(std::string_view before, std::string_view a, std::string_view b,
                   const Arithmetic& arithmetic, double part);

}  // namespace coexec::detail
