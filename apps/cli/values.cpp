#include "apps/cli/values.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include <fmt/core.h>

namespace coexec::cli {
namespace {

template <class Number>
bool read_all(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

std::uint64_t whole_number(const std::string& text, std::uint64_t least, std::uint64_t most) {
  std::uint64_t number = 0;
  // 1e6 is a handy way to write a million.
  double real = 0;
  const bool whole = read_all(text, number) ||
                     (read_all(text, real) && real >= 0 && real < 0x1p53 &&
                      static_cast<double>(number = static_cast<std::uint64_t>(real)) == real);
  if (!whole || number < least) {
    throw UsageError(fmt::format("it must be a whole number of at least {}", least));
  }
  if (number > most) throw UsageError(fmt::format("it can be at most {}", most));
  return number;
}

double real_number(const std::string& text, double least, double most) {
  double number = 0;
  if (read_all(text, number) && number >= least && number <= most) return number;
  throw UsageError(fmt::format("it must be a number from {:g} to {:g}", least, most));
}

std::size_t byte_size(const std::string& text) {
  const std::size_t digits = std::min(text.size(), text.find_first_not_of("0123456789."));
  std::string unit = text.substr(digits);
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::toupper(c); });
  double size = 0;
  if (read_all(text.substr(0, digits), size)) {
    for (const std::string prefix : {"", "K", "M", "G", "T"}) {
      const bool matches = unit == prefix || unit == prefix + "B" || unit == prefix + "IB";
      if (matches && size >= 1 && size < 0x1p60) return static_cast<std::size_t>(size);
      size *= 1024;
    }
  }
  throw UsageError("it must be a size such as 512M or 2G");
}

Split split_value(const std::string& text) {
  if (text == "auto") return Split::automatic();
  if (text == "queue") return Split::queue();
  double percent = 0;
  if (read_all(text, percent) && percent >= 0 && percent <= 100) return Split::fixed(percent);
  throw UsageError("it must be auto, queue, or a share from 0 to 100");
}

std::vector<std::size_t> k_values(const std::string& text) {
  constexpr std::size_t most_values = 10000;
  std::vector<std::size_t> ks;
  std::istringstream items(text + ",");
  for (std::string item; std::getline(items, item, ',');) {
    const std::size_t dots = item.find("..");
    const std::size_t first = whole_number(item.substr(0, dots), 1);
    const std::size_t last =
        dots == std::string::npos ? first : whole_number(item.substr(dots + 2), first);
    if (ks.size() + (last - first) >= most_values) {
      throw UsageError(fmt::format("it can have at most {} values", most_values));
    }
    for (std::size_t k = first; k <= last; ++k) ks.push_back(k);
  }
  std::ranges::sort(ks);
  ks.erase(std::ranges::unique(ks).begin(), ks.end());
  return ks;
}

}  // namespace coexec::cli
