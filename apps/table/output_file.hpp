// Outputs are written whole or not at all: to a draft beside the file, which then takes its name.
#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <list>
#include <optional>
#include <span>
#include <string>

#include "apps/table/columnar_file.hpp"
#include "apps/table/draft.hpp"

namespace coexec::table {

class OutputFile {
 public:
  /// A device or a pipe, such as /dev/stdout, is written directly.
  explicit OutputFile(std::string path);
  /// The later part of a file that another process writes. It has no header.
  OutputFile(std::string path, std::function<void(std::string_view)> forward)
      : path_(std::move(path)), forward_(std::move(forward)) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Removes the draft, unless it has been committed.
  ~OutputFile();

  const std::string& path() const { return path_; }
  void write(std::string_view bytes);
  /// For a header that counts what follows. Only a draft can.
  void overwrite_start(std::string_view bytes);
  bool is_draft() const { return draft_.has_value(); }
  /// The next of what another process has forwarded. An empty one ends its part.
  void add_from_rank(std::string_view bytes);
  /// After the last row of the last rank.
  void end_rows();
  /// Throws if any of it could not be written.
  void finish();
  void commit();
  /// Waits for the disk.
  void sync();

  bool has_header() const { return !forward_; }
  /// Called after each step of bytes, since what is written may be the pages of a file.
  std::function<void()> tend;
  std::size_t rows_to_follow = 0;  ///< From other processes, for the header to count.
  bool guards_formulas = true;
  std::size_t guarded_cells = 0;  ///< Those that looked like formulas, and so were changed.
  std::unique_ptr<ParquetWriter> parquet;  ///< Until end_rows(), if that is its format.

 private:
  [[noreturn]] void fail(int code) const;
  void put(std::string_view bytes);

  std::string path_;
  std::function<void(std::string_view)> forward_;
  std::optional<Draft> draft_;
  std::FILE* file_ = nullptr;
  std::size_t untended_ = 0;
};

/// A command's outputs. None replaces an old file until all have been written.
class Outputs {
 public:
  /// Throws unless each of `paths` can be written, and is not an input, a shard to be, or another
  /// output. Empty paths are ignored. Removes the stale drafts beside them.
  static void check(std::span<const std::string> paths, std::span<const std::string> inputs);

  OutputFile& open(const std::string& path);
  const std::list<OutputFile>& files() const { return files_; }
  void commit();

  // For each file.
  std::function<void()> tend;
  bool guards_formulas = true;

 private:
  std::list<OutputFile> files_;
};

}  // namespace coexec::table
