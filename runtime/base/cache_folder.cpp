#include "runtime/base/cache_folder.hpp"

#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace coexec::detail {
namespace {

constexpr std::string_view draft_prefix = "coexec-draft-";

std::filesystem::path user_directory() {
  // NOLINTBEGIN(concurrency-mt-unsafe): nothing here changes the environment.
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  // NOLINTEND(concurrency-mt-unsafe)
  if (cache != nullptr && *cache == '/') return std::filesystem::path(cache) / "coexec";
  if (home != nullptr && *home == '/') return std::filesystem::path(home) / ".cache/coexec";
  return {};
}

}  // namespace

CacheFolder::CacheFolder(const std::optional<std::string>& directory)
    : path_(directory ? std::filesystem::path(*directory) : user_directory()) {}

std::string CacheFolder::read(const std::string& name, std::size_t longest) const {
  if (!enabled()) return {};
  std::error_code failure;
  const std::uintmax_t size = std::filesystem::file_size(path_ / name, failure);
  if (failure || size > longest) return {};
  std::string bytes(size, '\0');
  std::ifstream file(path_ / name, std::ios::binary);
  return file.read(bytes.data(), static_cast<std::streamsize>(size)) ? bytes : std::string();
}

void CacheFolder::write(const std::string& name, std::string_view bytes) const {
  if (!enabled()) return;
  std::error_code failure;
  std::filesystem::create_directories(path_, failure);
  std::string draft = path_ / (std::string(draft_prefix) + "XXXXXX");
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return;
  close(descriptor);

  std::ofstream file(draft, std::ios::binary);
  file << bytes;
  file.close();
  if (file) std::filesystem::rename(draft, path_ / name, failure);
  std::filesystem::remove(draft, failure);
}

bool CacheFolder::is_stale_draft(const std::filesystem::directory_entry& entry) {
  std::error_code failure;
  return entry.path().filename().native().starts_with(draft_prefix) &&
         entry.last_write_time(failure) <
             std::filesystem::file_time_type::clock::now() - std::chrono::hours(1) &&
         !failure;
}

}  // namespace coexec::detail
