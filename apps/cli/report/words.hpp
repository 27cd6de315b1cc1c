// Numbers and names, as people read them.
#pragma once

#include <string>

namespace coexec::report {

/// Roughly how many Latin letters' room the UTF-8 takes.
std::size_t width_of(std::string_view text);
std::string shortened(std::string_view text, std::size_t room);

/// To the place of `scale`'s third digit, with commas between thousands.
std::string rounded(double value, double scale);
inline std::string rounded(double value) { return rounded(value, value); }
inline std::string counted(std::size_t count) { return rounded(static_cast<double>(count), 100); }
/// Only none is 0%, and only all is 100%.
std::string percent(double share);
/// Cut to a sensible length, and kept from turning the sentence round if it runs from right to
/// left.
std::string in_sentence(const std::string& name);

}  // namespace coexec::report
