#include "apps/cli/common/flags.hpp"

#include <fmt/core.h>

namespace coexec::cli {
namespace {

CLI::Validator holds(const std::function<bool(Text)>& test) {
  return {[test](std::string& text) { return test(text) ? "" : "no"; }, ""};
}

/// CLI11 knows the units, but takes no fraction before one. 0 if it is no size.
double bytes_in(Text text) {
  char* unit = nullptr;
  const double count = std::strtod(text.c_str(), &unit);
  std::string factor = "1 " + std::string(unit);
  try {
    return CLI::AsSizeValue(false)(factor).empty() ? count * std::stod(factor) : 0;
  } catch (const CLI::ValidationError&) {
    return 0;
  }
}

}  // namespace

CLI::Validator wanting(const std::string& wanted, const CLI::Validator& check) {
  return {[=](Text text) {
            return check(text).empty() ? "" : fmt::format("\"{}\" is not {}", text, wanted);
          },
          ""};
}

CLI::Validator whole_number(std::uint64_t least, std::uint64_t most) {
  const auto whole = [](Text text) {
    return std::fmod(std::strtold(text.c_str(), nullptr), 1) == 0;
  };
  return wanting(
      fmt::format("a whole number from {} to {}", least, most),
      CLI::Range(static_cast<long double>(least), static_cast<long double>(most)) & holds(whole));
}

CLI::Validator real_number(double least, double most) {
  const auto number = [](Text text) { return !std::isnan(std::strtod(text.c_str(), nullptr)); };
  return wanting(fmt::format("a number from {:g} to {:g}", least, most),
                 CLI::Range(least, most) & holds(number));
}

CLI::Option* Flags::text(Text name, Text type, Text help, std::string& target) const {
  const auto filled = [](std::string& given) { return given.empty() ? "it cannot be empty" : ""; };
  return value(name, type, help, [&target](Text given) { target = given; }, {filled, ""});
}

// CLI11 would round twice, and a checkpoint holds the tolerance to the bit.
CLI::Option* Flags::real(Text name, Text type, Text help, double& target,
                         const CLI::Validator& range) const {
  return value(
      name, type, help, [&target](Text given) { target = std::strtod(given.c_str(), nullptr); },
      range);
}

void Flags::size(Text name, Text help, std::size_t& target) const {
  const auto fits = [](Text text) { return bytes_in(text) >= 1 && bytes_in(text) < 0x1p60; };
  value(
      name, "SIZE", help,
      [&target](Text given) { target = static_cast<std::size_t>(bytes_in(given)); },
      wanting("a size such as 512M or 2G", holds(fits)));
}

void Flags::seed(Text help, std::uint64_t& target) const {
  count("--seed", help, target, whole_number(0, ~std::uint64_t{0}))->type_name("S");
}

CLI::Option* Flags::toggle(Text name, Text help, const std::function<void()>& set) const {
  return command_.add_flag_callback(name, set, help)->group(heading_);
}

}  // namespace coexec::cli
