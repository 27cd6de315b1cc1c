// A folder of shards, as a list of files.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace coexec::table {

struct Listing {
  std::vector<std::string> paths;
  std::vector<std::string> documents;  ///< Passed over, which is worth saying.
};

/// `given`, with each folder replaced by the files in and below it. Throws if one has none.
Listing list_shards(std::span<const std::string> given);

/// Whether a listing of `folder` would have a file at `path`.
bool would_be_shard(const std::string& path, const std::string& folder);

/// As people count: `part-2` before `part-10`, and a folder's files together.
bool precedes_naturally(std::string_view a, std::string_view b);

}  // namespace coexec::table
