#include "apps/table/shard_list.hpp"

#include <filesystem>

#include "apps/table/columnar_source.hpp"
#include "apps/table/folders.hpp"
#include "apps/table/readings.hpp"
#include "apps/table/safetensors.hpp"

namespace coexec::table {
namespace {

/// Whether a file has at most a header, as an empty partition does.
bool is_hollow(const Runtime& runtime, const std::string& path, const ReadOptions& options) {
  constexpr std::size_t largest = std::size_t{1} << 20;
  std::error_code unknown;
  if (path == "-" || std::filesystem::file_size(path, unknown) > largest) return false;
  const Source source = open_source(path);
  const std::string_view text = source.bytes;
  if (source.columnar()) return ColumnarSource(runtime, source).rows() == 0;
  try {
    if (!text.empty() && binary_layout(source)) return false;
    if (!text.empty() && is_safetensors(source))
      return choose_tensor(source, options).tensor.layout.rows == 0;
  } catch (const NoRows&) {
    return true;
  }
  // A writer of these formats leaves a header at least, so this is a failed download or the like.
  if (is_columnar_extension(source.extension) || (source.extension == ".npy" && !text.empty()) ||
      is_safetensors(source))
    return false;
  return text.empty() || (text.find('\n') == text.size() - 1 &&
                          best_reading(path, text, '\n', options).sample.columns == 0);
}

}  // namespace

ShardList::ShardList(const Runtime& runtime, std::span<const std::string> given,
                     const ReadOptions& options) {
  const Collective& ranks = *options.ranks;
  if (ranks.rank() == 0) {
    Listing listing = list_shards(given);
    for (const std::string& path : listing.documents)
      runtime.log(Severity::notice, path + " is not a table, and is passed over");
    all = std::move(listing.paths);
    const auto partitioned = std::ranges::find_if(all, [&](const std::string& path) {
      return std::ranges::count(given, path) == 0 &&
             std::filesystem::path(path).parent_path().filename().native().find('=') !=
                 std::string::npos;
    });
    if (partitioned != all.end())
      runtime.log(Severity::notice,
                  *partitioned + ": a folder's key=value is not read as a column");
    std::ranges::copy_if(all, std::back_inserter(paths), [&](const std::string& path) {
      return all.size() == 1 || !is_hollow(runtime, path, options);
    });
    if (paths.empty()) paths = {all[0]};
  }
  // The other ranks have none.
  all = ranks.join_texts(all);
  paths = ranks.join_texts(paths);
  if (given.size() == 1 && all[0] != given[0]) {
    name = given[0];
  } else {
    name =
        paths[0] + (paths.size() > 1 ? " and " + std::to_string(paths.size() - 1) + " more" : "");
  }
}

void ShardList::describe(const Runtime& runtime, Table& table,
                         std::span<const std::size_t> rows) const {
  if (paths.size() > 1) table.name = name;
  if (all.size() == 1) return;
  table.files.clear();
  for (std::size_t next = 0; const std::string& path : all) {
    const bool read = next < paths.size() && paths[next] == path;
    table.files.push_back({path, read ? rows[next++] : 0});
    if (!read) runtime.log(Severity::notice, path + " has no rows");
  }
}

}  // namespace coexec::table
