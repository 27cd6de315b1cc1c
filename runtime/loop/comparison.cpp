#include "runtime/loop/comparison.hpp"

#include <cmath>
#include <sstream>
#include <utility>

namespace coexec::detail {
namespace {

double real_in(std::string_view bytes) {
  float narrow = 0;
  double wide = 0;
  bytes.copy(bytes.size() == sizeof narrow ? reinterpret_cast<char*>(&narrow)
                                           : reinterpret_cast<char*>(&wide),
             bytes.size());
  return bytes.size() == sizeof narrow ? narrow : wide;
}

}  // namespace

std::string show_element(ElementType type, std::string_view all, std::size_t offset) {
  const std::string_view bytes = all.substr(offset, type.bytes);
  std::ostringstream text;
  text.precision(bytes.size() == 4 ? 9 : 17);
  if (type.real) return (text << real_in(bytes), text.str());
  text << "0x" << std::hex;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte)
    text << (*byte >> 4 & 15) << (*byte & 15);
  return text.str();
}

std::optional<std::size_t> first_difference(ElementType type, std::string_view expected,
                                            std::string_view found, double tolerance) {
  if (expected == found) return std::nullopt;
  const std::size_t step = type.bytes;
  double largest = 0;
  for (std::size_t at = 0; type.real && at < expected.size(); at += step) {
    if (const double size = std::abs(real_in(expected.substr(at, step))); std::isfinite(size))
      largest = std::max(largest, size);
  }
  for (std::size_t at = 0; at < expected.size(); at += step) {
    if (expected.substr(at, step) == found.substr(at, step)) continue;
    if (!type.real || tolerance == 0) return at;
    const auto [ours, theirs] =
        std::pair(real_in(expected.substr(at, step)), real_in(found.substr(at, step)));
    if (!(std::abs(ours - theirs) <= tolerance * largest) &&
        !(std::isnan(ours) && std::isnan(theirs)))
      return at;
  }
  return std::nullopt;
}

}  // namespace coexec::detail
