// Reads the values of flags. Each throws UsageError, saying what it wanted.
#pragma once

#include "apps/cli/arguments.hpp"

namespace coexec::cli {

std::uint64_t whole_number(const std::string& text, std::uint64_t least,
                           std::uint64_t most = std::uint64_t{1} << 48);
double real_number(const std::string& text, double least, double most);
/// Such as 512M or 1.5GiB.
std::size_t byte_size(const std::string& text);
Split split_value(const std::string& text);
/// Such as 8, 2..20, or 2,4,8.
std::vector<std::size_t> k_values(const std::string& text);

template <class Value>
Value one_of(const std::string& text,
             std::initializer_list<std::pair<std::string, Value>> choices) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (name == text) return value;
    names += (names.empty() ? "'" : ", '") + name + "'";
  }
  throw UsageError("it must be one of " + names);
}

}  // namespace coexec::cli
