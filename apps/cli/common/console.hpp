// What people see: notices and a progress line on stderr, results on stdout.
#pragma once

#include <coexec/types.hpp>

namespace coexec::cli {

void say(Severity severity, std::string_view message);
void say_error(std::string_view message);

/// Rewrites one line, at most ten times a second, and only on a terminal. Empty text clears it.
void show_progress(std::string_view text);

/// Sends to stderr what a library prints, as CLBlast does its compiler's errors.
void divert_libraries_output();
/// Throws if standard output cannot take it.
void print(std::string_view text);

/// Without control characters, which a terminal would obey.
std::string printable(std::string_view text);

/// Rows of cells, in columns that are aligned to the right.
std::string tabulate(const std::vector<std::vector<std::string>>& rows);

}  // namespace coexec::cli
