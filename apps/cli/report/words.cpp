#include "apps/cli/report/words.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

namespace coexec::report {
namespace {

/// Of the character that this byte starts, or 0. Those of East Asia, and emoji, take two places.
std::size_t width_at(unsigned char byte) {
  if ((byte & 0xc0) == 0x80) return 0;
  return (byte >= 0xe3 && byte <= 0xed) || byte >= 0xf0 ? 2 : 1;
}

}  // namespace

std::size_t width_of(std::string_view text) {
  return std::transform_reduce(text.begin(), text.end(), std::size_t{0}, std::plus(), width_at);
}

std::string shortened(std::string_view text, std::size_t room) {
  if (width_of(text) <= room) return std::string(text);
  std::size_t end = 0;
  for (std::size_t used = 3; (used += width_at(text[end])) <= room;) ++end;
  return std::string(text.substr(0, end)) + "...";
}

std::string rounded(double value, double scale) {
  if (!std::isfinite(value)) return "-";
  if (value == 0 && scale == 0) return "0";
  const auto place = [](double x) {
    return static_cast<int>(std::floor(std::log10(std::clamp(std::abs(x), 1e-300, 1e300))));
  };
  const int decimals = std::max(0, 2 - place(scale));
  if (decimals > 7 || std::abs(value) >= 1e15)
    return fmt::format("{:.{}g}", value, std::clamp(3 + place(value) - place(scale), 1, 17));
  std::string text = fmt::format("{:.{}f}", std::abs(value), decimals);
  for (std::size_t at = std::min(text.size(), text.find('.')); at > 3;) text.insert(at -= 3, ",");
  const bool zero = text.find_first_not_of("0.") == std::string::npos;
  return (value < 0 && !zero ? "-" : "") + text;
}

std::string percent(double share) {
  if (std::isnan(share)) return "-";
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : fmt::format("{:.0f}%", 100 * share);
}

std::string in_sentence(const std::string& name) {
  const std::string text = shortened(name, 60);
  // These bytes start the letters of Hebrew, Arabic and their neighbours.
  const bool right_to_left =
      std::ranges::any_of(text, [](unsigned char c) { return c >= 0xd6 && c <= 0xdf; });
  return right_to_left ? "\xe2\x81\xa8" + text + "\xe2\x81\xa9" : text;
}

}  // namespace coexec::report
