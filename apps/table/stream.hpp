// The bytes of an input that cannot be mapped: a pipe, or a compressed file.
#pragma once

#include <coexec/runtime.hpp>

namespace coexec::table {

struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

/// Reads to the end, and takes over the descriptor. If that is more than the runtime has room for,
/// it goes to a nameless file, which is mapped.
Bytes read_stream(const Runtime& runtime, int descriptor, const std::string& name);

[[noreturn]] void cannot_read(const std::string& name, int code);

}  // namespace coexec::table
