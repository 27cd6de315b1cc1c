#include "apps/table/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <set>
#include <utility>

#include <coexec/types.hpp>

#include "apps/common/paging.hpp"
#include "apps/table/folders.hpp"
#include "apps/table/inputs.hpp"

namespace coexec::table {
namespace {

namespace fs = std::filesystem;

bool is_stream(const std::string& path) {
  std::error_code unknown;
  return path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
         fs::is_other(path, unknown);
}

/// Through symbolic links, so that a link stays one.
fs::path resolved(const std::string& path) {
  std::error_code failure;
  const fs::path target = fs::weakly_canonical(fs::absolute(path), failure);
  return failure ? fs::path(path) : target;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (is_stream(path_)) {
    // What is written there cannot be taken back.
    require_unchanged_inputs();
    file_ = std::fopen(path_.c_str(), "abe");
    if (file_ == nullptr) fail(errno);
    release_input_behind(fileno(file_));
  } else {
    const fs::path target = resolved(path_);
    std::error_code unknown;
    if (fs::is_directory(target, unknown) || !target.has_filename()) fail(EISDIR);
    if (access(target.c_str(), W_OK) != 0 && errno != ENOENT) fail(errno);
    try {
      draft_.emplace(target);
    } catch (const std::system_error& error) {
      fail(error.code().value());
    }
    // Closing it shows whether all was written, and the draft must outlive that.
    const int copy = fcntl(draft_->descriptor(), F_DUPFD_CLOEXEC, 0);
    if (copy >= 0) file_ = fdopen(copy, "wb");
    if (file_ == nullptr) fail(errno);
  }
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) std::ignore = std::fclose(file_);
}

void OutputFile::fail(int code) const {
  throw Error("cannot write " + path_ + ": " + std::generic_category().message(code));
}

void OutputFile::sync() {
  if (std::fflush(file_) != 0 || (draft_ && fsync(fileno(file_)) != 0)) fail(errno);
}

void OutputFile::write(std::string_view bytes) {
  while (tend && untended_ + bytes.size() >= step_bytes) {
    const std::size_t part = step_bytes - std::exchange(untended_, 0);
    put(bytes.substr(0, part));
    bytes.remove_prefix(part);
    tend();
  }
  untended_ += bytes.size();
  put(bytes);
}

void OutputFile::put(std::string_view bytes) {
  if (forward_) return forward_(bytes);
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size())
    fail(errno);
}

void OutputFile::overwrite_start(std::string_view bytes) {
  if (std::fflush(file_) != 0 ||
      pwrite(fileno(file_), bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    fail(errno);
}

void OutputFile::add_from_rank(std::string_view bytes) {
  if (!parquet) return write(bytes);
  parquet->absorb(bytes);
}

void OutputFile::end_rows() {
  if (parquet) std::exchange(parquet, nullptr)->close();
}

void OutputFile::finish() {
  if (file_ != nullptr && std::fclose(std::exchange(file_, nullptr)) != 0) fail(errno);
}

void OutputFile::commit() {
  finish();
  try {
    if (draft_) draft_->commit();
  } catch (const std::system_error& error) {
    fail(error.code().value());
  }
}

void Outputs::check(std::span<const std::string> paths, std::span<const std::string> inputs) {
  std::set<fs::path> taken;
  std::set<fs::path> folders;
  const std::vector<std::string> files = list_shards(inputs).paths;
  for (const std::string& path : paths) {
    if (path.empty() || is_stream(path)) continue;
    if (path == "-") throw Error("an output cannot be named -. Use /dev/stdout.");
    for (const std::string& input : files) {
      std::error_code unknown;
      if (fs::equivalent(path, input == "-" ? "/dev/stdin" : input, unknown)) {
        throw Error("the output " + path + " would replace an input. Choose another name.");
      }
    }
    for (const std::string& input : inputs) {
      if (!would_be_shard(path, input)) continue;
      throw Error("the output " + path + " is inside the folder " + input +
                  ", so the next run would read it as data. Write it elsewhere.");
    }
    if (!taken.insert(resolved(path)).second) throw Error("two outputs are both named " + path);
    const OutputFile trial(path);
    if (const fs::path folder = resolved(path).parent_path(); folders.insert(folder).second)
      remove_stale_drafts(folder);
  }
}

OutputFile& Outputs::open(const std::string& path) {
  OutputFile& file = files_.emplace_back(path);
  file.tend = tend;
  file.guards_formulas = guards_formulas;
  return file;
}

void Outputs::commit() {
  for (OutputFile& file : files_) file.finish();
  for (OutputFile& file : files_) file.commit();
  files_.clear();
}

}  // namespace coexec::table
