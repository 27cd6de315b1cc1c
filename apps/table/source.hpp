// The bytes of an input: a mapped file, or what a pipe or gzip gave.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace coexec::table {

struct Source {
  std::string name;
  std::string extension;  ///< In lower case, with its dot, and without any ".gz".
  std::string_view bytes;
  std::shared_ptr<const void> owner;
  bool mapped = false;
};

/// "-" is standard input. A mapped file is watched for changes for as long as it is mapped.
Source open_source(const std::string& path);
/// The same, but watched to the end of the job. One of at most `eager_bytes` is mapped all at once.
Source open_table(const std::string& path, std::size_t eager_bytes = 0);
/// Whether part of it can be read alone: it is a plain file, and not compressed.
bool is_mappable(const std::string& path);

std::string extension_of(const std::string& path);

/// Throws if the machine has less memory than this. An allocation would succeed, and the process
/// be killed later without a word.
void require_memory(const std::string& name, double bytes);

}  // namespace coexec::table
