// Ends the command, with status 1 and the file's name, once a mapped input has changed.
#pragma once

#include <cstddef>

namespace coexec::cli {

/// Touching a truncated file is a fault in whichever thread does it, and values that change under
/// a job may crash it or keep it from ending. So this takes those signals, and starts a thread
/// that looks at the inputs now and then.
void guard_inputs(std::size_t rank);

/// The process gives one reason for failing. Only the first caller returns.
void take_last_word();

}  // namespace coexec::cli
