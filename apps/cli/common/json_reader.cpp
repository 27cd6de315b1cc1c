#include "apps/cli/common/json_reader.hpp"

#include <cmath>

#include <fmt/core.h>

#include <coexec/types.hpp>

namespace coexec::cli {
namespace {

/// Of the first bracket or colon beyond a limit, or else of the end. The library's own callback
/// would take quadratic time over a model's list of columns.
std::size_t offset_beyond_limits(std::string_view text) {
  std::vector<std::size_t> keys;  // Of each bracket that is open.
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      if (keys.size() == deepest_json) return at;
      keys.push_back(0);
    } else if (!keys.empty()) {
      if (c == ']' || c == '}') keys.pop_back();
      if (c == ':' && ++keys.back() > most_json_keys) return at;
    }
  }
  return text.size();
}

}  // namespace

Json read_json(const std::string& name, std::string_view text) {
  const std::string_view within = text.substr(0, offset_beyond_limits(text));
  try {
    return Json::parse(within);
  } catch (const Json::parse_error& error) {
    // What is not JSON at all may have any brackets, and fails before it reaches the cut.
    if (within.size() == text.size() || error.byte <= within.size()) throw;
    throw Error(fmt::format(
        "{} line {} {}. No model, checkpoint or config needs that: check that it is the right "
        "file.",
        name, 1 + std::ranges::count(within, '\n'),
        text[within.size()] == ':'
            ? fmt::format("has more keys in one object than the limit of {}", most_json_keys)
            : fmt::format("is nested more deeply than the limit of {} levels", deepest_json)));
  }
}

std::size_t count_at(const Json& object, const char* key) {
  const Json& value = object.at(key);
  if (value.is_number_unsigned()) return value;
  const double number = value;
  if (number >= 0 && number < 0x1p64 && number == std::floor(number))
    return static_cast<std::size_t>(number);
  throw std::invalid_argument(fmt::format("its \"{}\" is {}, not a count", key, value.dump()));
}

std::string reason_of(const Json::exception& error) {
  const std::string_view what = error.what();
  return std::string(what.substr(what.find("] ") + 2));
}

}  // namespace coexec::cli
