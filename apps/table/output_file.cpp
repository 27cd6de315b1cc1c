#include "apps/table/output_file.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <random>
#include <set>
#include <utility>

#include <coexec/types.hpp>

namespace coexec::table {
namespace {

namespace fs = std::filesystem;

/// A signal handler can reach nothing else.
std::array<std::atomic<const char*>, 16> drafts;

void replace_draft(const char* old_path, const char* new_path) {
  for (auto& slot : drafts) {
    if (const char* expected = old_path; slot.compare_exchange_strong(expected, new_path)) return;
  }
}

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

OutputFile::OutputFile(std::string path) : path_(std::move(path)), target_(resolved(path_)) {
  std::error_code unknown;
  if (is_stream(path_)) {
    file_ = std::fopen(path_.c_str(), "abe");
  } else {
    if (fs::is_directory(target_, unknown) || !target_.has_filename()) fail(EISDIR);
    if (access(target_.c_str(), W_OK) != 0 && errno != ENOENT) fail(errno);
    draft_ = target_.parent_path() / (".coexec-" + std::to_string(std::random_device()()));
    file_ = std::fopen(draft_.c_str(), "wbxe");
  }
  if (file_ == nullptr) fail(errno);
  if (draft_.empty()) return;
  replace_draft(nullptr, draft_.c_str());
  if (const fs::file_status old = fs::status(target_, unknown); fs::exists(old)) {
    fs::permissions(draft_, old.permissions(), unknown);
  }
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) std::ignore = std::fclose(file_);
  if (draft_.empty()) return;
  unlink(draft_.c_str());
  replace_draft(draft_.c_str(), nullptr);
}

void OutputFile::fail(int code) const {
  throw Error("cannot write " + path_ + ": " + std::generic_category().message(code));
}

void OutputFile::sync() {
  if (std::fflush(file_) != 0 || (!draft_.empty() && fsync(fileno(file_)) != 0)) fail(errno);
}

void OutputFile::write(std::string_view bytes) {
  if (forward_) return forward_(bytes);
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size())
    fail(errno);
}

void OutputFile::finish() {
  if (file_ != nullptr && std::fclose(std::exchange(file_, nullptr)) != 0) fail(errno);
}

void OutputFile::commit() {
  finish();
  if (!draft_.empty() && std::rename(draft_.c_str(), target_.c_str()) != 0) fail(errno);
}

void Outputs::check(std::span<const std::string> paths, std::span<const std::string> inputs) {
  std::set<fs::path> taken;
  for (const std::string& path : paths) {
    if (path.empty() || is_stream(path)) continue;
    if (path == "-") throw Error("an output cannot be named -. Use /dev/stdout.");
    for (const std::string& input : inputs) {
      std::error_code unknown;
      if (fs::equivalent(path, input == "-" ? "/dev/stdin" : input, unknown)) {
        throw Error("the output " + path + " would replace an input. Choose another name.");
      }
    }
    if (!taken.insert(resolved(path)).second) throw Error("two outputs are both named " + path);
    const OutputFile trial(path);
  }
}

void Outputs::commit() {
  for (OutputFile& file : files_) file.finish();
  for (OutputFile& file : files_) file.commit();
  files_.clear();
}

void remove_drafts() noexcept {
  for (const auto& slot : drafts) {
    if (const char* path = slot.load()) unlink(path);
  }
}

}  // namespace coexec::table
