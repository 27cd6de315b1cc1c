#include "runtime/opencl/program_cache.hpp"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

// An entry is a line with the binary's hash, then the key, then the binary. Drivers crash on
// damaged binaries, so nothing reaches one unchecked.

namespace coexec::detail {
namespace {

std::string hash(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes));
}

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

ProgramCache::ProgramCache(const std::optional<std::string>& directory)
    : directory_(directory ? std::filesystem::path(*directory) : user_directory()) {}

std::optional<std::string> ProgramCache::load(const std::string& key) const {
  if (!enabled()) return std::nullopt;
  std::ifstream file(directory_ / hash(key), std::ios::binary);
  std::string recorded;
  std::ostringstream rest;
  if (!std::getline(file, recorded) || !(rest << file.rdbuf())) return std::nullopt;
  std::string binary = std::move(rest).str();
  if (!binary.starts_with(key)) return std::nullopt;
  binary.erase(0, key.size());
  if (hash(binary) != recorded) return std::nullopt;
  return binary;
}

void ProgramCache::store(const std::string& key, const std::string& binary) const {
  if (!enabled()) return;
  std::error_code failure;
  std::filesystem::create_directories(directory_, failure);
  std::string draft = directory_ / "draft-XXXXXX";
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return;
  close(descriptor);

  std::ofstream file(draft, std::ios::binary);
  file << hash(binary) << '\n' << key << binary;
  file.close();
  if (file) std::filesystem::rename(draft, directory_ / hash(key), failure);
  std::filesystem::remove(draft, failure);
}

}  // namespace coexec::detail
