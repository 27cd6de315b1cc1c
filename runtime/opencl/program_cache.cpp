#include "runtime/opencl/program_cache.hpp"

#include <algorithm>
#include <vector>

// An entry is a line with the binary's hash, then the key, then the binary. Drivers crash on
// damaged binaries, so nothing reaches one unchecked.

namespace coexec::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view begun_prefix = "begun-";
constexpr std::size_t most_builds_counted = 1024;

std::string hash(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes));
}

std::string begun_name(const std::string& key) { return std::string(begun_prefix) + hash(key); }

/// The caller may have named a folder that holds other things.
bool is_cache_file(std::string_view name) {
  constexpr std::size_t shortest_hash = 15;
  if (name.starts_with(begun_prefix)) name.remove_prefix(begun_prefix.size());
  return name.size() >= shortest_hash && name.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace

std::optional<std::string> ProgramCache::load(const std::string& key) const {
  const std::string entry = folder_.read(hash(key), most_bytes_);
  const std::size_t line = entry.find('\n');
  if (line == std::string::npos || entry.compare(line + 1, key.size(), key) != 0)
    return std::nullopt;
  std::string binary = entry.substr(line + 1 + key.size());
  if (hash(binary) != entry.substr(0, line)) return std::nullopt;
  std::error_code read_only;
  fs::last_write_time(folder_.path() / hash(key), fs::file_time_type::clock::now(), read_only);
  return binary;
}

void ProgramCache::store(const std::string& key, const std::string& binary) const {
  if (!enabled()) return;
  folder_.write(hash(key), hash(binary) + '\n' + key + binary);
  trim();
}

void ProgramCache::trim() const {
  std::error_code failure;
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (fs::directory_iterator at(folder_.path(), failure); at != fs::directory_iterator();
       at.increment(failure)) {
    if (CacheFolder::is_stale_draft(*at)) fs::remove(*at, failure);
    if (is_cache_file(at->path().filename().native()) && at->is_regular_file(failure))
      files.emplace_back(at->last_write_time(failure), at->path());
  }
  std::ranges::sort(files, std::greater());
  std::uintmax_t kept = 0;
  for (const auto& [used, path] : files) {
    const std::uintmax_t bytes = fs::file_size(path, failure);
    kept += failure ? 0 : bytes;
    if (kept > most_bytes_) fs::remove(path, failure);
  }
}

// The file has a byte for each.
std::size_t ProgramCache::begin_build(const std::string& key) const {
  const std::string earlier = folder_.read(begun_name(key), most_builds_counted);
  folder_.write(begun_name(key), earlier + '\n');
  return earlier.size();
}

void ProgramCache::end_build(const std::string& key) const {
  std::error_code failure;
  if (enabled()) fs::remove(folder_.path() / begun_name(key), failure);
}

}  // namespace coexec::detail
