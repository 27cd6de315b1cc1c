// Where one run leaves things for the next. It only saves time: whatever is wrong with it means
// "not there".
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace coexec::detail {

class CacheFolder {
 public:
  /// `directory` is as Options::program_cache.
  explicit CacheFolder(const std::optional<std::string>& directory);

  bool enabled() const { return !path_.empty(); }
  const std::filesystem::path& path() const { return path_; }
  /// Empty unless it is a plain file of at most `longest` bytes.
  std::string read(const std::string& name, std::size_t longest) const;
  /// Whole, or not at all.
  void write(const std::string& name, std::string_view bytes) const;
  /// Whether a run that was killed in write() left this.
  static bool is_stale_draft(const std::filesystem::directory_entry& entry);

 private:
  std::filesystem::path path_;
};

}  // namespace coexec::detail
