// A mapping shows whatever is done to its file, so a result counts only if no input has changed.
// A file that is renamed, removed, or replaced by a rename, has not.
#pragma once

#include <sys/stat.h>

#include <string>

namespace coexec::table {

/// Takes over the descriptor. `status` is from before any of the file was read. Returns a number
/// for release_input().
std::size_t watch_input(const std::string& path, int descriptor, const struct stat& status);
/// Nothing more will be read from it. A change up to now is remembered.
void release_input(std::size_t number) noexcept;
/// For an input that this process is about to write to, through this descriptor.
void release_input_behind(int descriptor);
/// All of them. Throws if any has changed.
void release_inputs();

/// What to tell the user, or null if none has changed. It allocates nothing, so the handler of a
/// fault may call it.
const char* changed_input() noexcept;
void require_unchanged_inputs();

bool same_contents(const struct stat& before, const struct stat& after);
std::string complaint_of_change(const std::string& name);

}  // namespace coexec::table
