// Built programs, and verdicts on drivers, on disk, up to a size. Those that were used least
// recently go first.
#pragma once

#include "runtime/base/cache_folder.hpp"

namespace coexec::detail {

class ProgramCache {
 public:
  /// A program is 0.1 to 2 MiB.
  static constexpr std::size_t usual_bytes = std::size_t{128} << 20;

  explicit ProgramCache(CacheFolder folder, std::size_t most_bytes = usual_bytes)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  bool enabled() const { return folder_.enabled(); }
  /// `key` is everything that the binary depends on.
  std::optional<std::string> load(const std::string& key) const;
  void store(const std::string& key, const std::string& binary) const;

  /// Returns how many earlier builds of this program began and never ended.
  std::size_t begin_build(const std::string& key) const;
  void end_build(const std::string& key) const;

 private:
  void trim() const;

  CacheFolder folder_;
  std::size_t most_bytes_;
};

}  // namespace coexec::detail
