// Adds flags to a command. CLI11 checks and converts their values.
#pragma once

#include <CLI/CLI.hpp>

namespace coexec::cli {

using Text = const std::string&;

/// `check`, with a message that says what was wanted.
CLI::Validator wanting(const std::string& wanted, const CLI::Validator& check);
/// 1e6 is a handy way to write a million, so these are read as long doubles, which hold them all.
CLI::Validator whole_number(std::uint64_t least, std::uint64_t most = std::uint64_t{1} << 48);
CLI::Validator real_number(double least, double most);

/// Those of one command, under one heading of its help.
class Flags {
 public:
  Flags(CLI::App& command, std::string heading) : command_(command), heading_(std::move(heading)) {}

  /// Of a flag that is given twice, only the last is checked and taken.
  template <class Value = std::string>
  CLI::Option* value(Text name, Text type, Text help,
                     const std::type_identity_t<std::function<void(const Value&)>>& take,
                     const CLI::Validator& check = {}) const {
    return command_.add_option_function<Value>(name, take, help)
        ->type_name(type)
        ->group(heading_)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
        ->check(check.application_index(0));
  }
  template <class Target>
  CLI::Option* count(Text name, Text help, Target& target,
                     const CLI::Validator& range = whole_number(1)) const {
    const auto take = [&target](long double given) { target = static_cast<std::uint64_t>(given); };
    return value<long double>(name, "N", help, take, range);
  }
  template <class Target>
  CLI::Option* choice(Text name, Text type, Text help, Target& target,
                      const std::type_identity_t<std::map<std::string, Target>>& choices) const {
    const auto take = [&target, choices](Text given) { target = choices.at(given); };
    const bool listed = type.find('|') != std::string::npos;
    const CLI::Validator member = CLI::IsMember(choices).description("");
    return value(name, type, help, take, listed ? wanting("one of " + type, member) : member);
  }
  CLI::Option* text(Text name, Text type, Text help, std::string& target) const;
  CLI::Option* real(Text name, Text type, Text help, double& target,
                    const CLI::Validator& range) const;
  /// Such as 512M or 1.5GiB.
  void size(Text name, Text help, std::size_t& target) const;
  void seed(Text help, std::uint64_t& target) const;
  CLI::Option* toggle(Text name, Text help, const std::function<void()>& set) const;

 private:
  CLI::App& command_;
  std::string heading_;
};

}  // namespace coexec::cli
