// How Loop::check compares two results, and words a difference.
#pragma once

#include <optional>
#include <string>

namespace coexec::detail {

struct ElementType {
  std::size_t bytes = 1;
  bool real = false;
};

/// The offset of the first element that differs. Floats may, by `tolerance` times the largest in
/// `expected`.
std::optional<std::size_t> first_difference(ElementType type, std::string_view expected,
                                            std::string_view found, double tolerance);

/// The one at this offset.
std::string show_element(ElementType type, std::string_view all, std::size_t offset);

}  // namespace coexec::detail
