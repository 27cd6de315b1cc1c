// Built programs on disk. The cache only saves time: whatever is wrong with it means "not there".
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace coexec::detail {

class ProgramCache {
 public:
  /// `directory` is as Options::program_cache.
  explicit ProgramCache(const std::optional<std::string>& directory);

  bool enabled() const { return !directory_.empty(); }
  /// `key` is everything that the binary depends on.
  std::optional<std::string> load(const std::string& key) const;
  void store(const std::string& key, const std::string& binary) const;

 private:
  std::filesystem::path directory_;
};

}  // namespace coexec::detail
