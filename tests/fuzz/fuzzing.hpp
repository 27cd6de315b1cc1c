// What the fuzzers share. Each defines run(), and may let nothing but Error escape from a parser.
#pragma once

#include <functional>
#include <source_location>
#include <string>
#include <string_view>

#include <coexec/types.hpp>

namespace coexec::fuzz {

/// The working folder is the fuzzer's own, standard input is empty, and there is no OpenCL driver.
void run(std::string_view bytes);

/// Aborts unless the condition holds.
void require(bool condition, std::source_location where = std::source_location::current());

/// Whether `action` finished, and did not throw Error.
bool accepts(const std::function<void()>& action);

/// Takes a byte off the front. 0 if there is none.
unsigned take_choice(std::string_view& bytes);
/// Takes all up to the next `end` off the front, with that.
std::string_view take_part(std::string_view& bytes, std::string_view end = "\n%%\n");

/// In the working folder. Returns the name.
std::string write_file(std::string name, std::string_view bytes);

}  // namespace coexec::fuzz
