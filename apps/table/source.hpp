// The bytes of an input: a mapped file, or what a pipe or gzip gave.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <coexec/runtime.hpp>

namespace coexec::table {

struct Source {
  /// For whoever goes through many of the bytes, after each step of them.
  void tend() const;
  /// Hands a mapped file's pages back, for a reader that has made its own copy of those it has
  /// seen.
  void forget() const;
  /// Whether it is Parquet or Arrow.
  bool columnar() const;

  std::string name;
  std::string extension;  ///< In lower case, with its dot, and without any ".gz".
  std::string_view bytes;
  std::shared_ptr<const void> owner;
  std::optional<Runtime> runtime;
  bool mapped = false;
};

/// "-" is standard input. A mapped file is watched for changes for as long as it is mapped.
///
/// A table has a `runtime`. It is watched to the end of the job, and kept within the runtime's
/// memory. If `all_wanted`, and it fits, every page is mapped at once, which is quickest. A
/// columnar file never is, since it is read a page at a time.
Source open_source(const std::string& path, const Runtime* runtime = nullptr,
                   bool all_wanted = false);
/// Whether part of it can be read alone: it is a plain file, and not compressed.
bool is_mappable(const std::string& path);

std::string extension_of(const std::string& path);
inline bool is_columnar_extension(const std::string& extension) {
  return extension == ".parquet" || extension == ".arrow" || extension == ".feather";
}

/// Throws if the machine has less memory than this. An allocation would succeed, and the process
/// be killed later without a word.
void require_memory(const std::string& name, double bytes);

}  // namespace coexec::table
