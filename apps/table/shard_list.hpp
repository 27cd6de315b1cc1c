// The files that some paths and folders stand for, as all the ranks agree.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::table {

struct ShardList {
  ShardList(const Runtime& runtime, std::span<const std::string> given, const ReadOptions& options);

  /// Names the table, and lists its files. `rows` are those of each of `paths`.
  void describe(const Runtime& runtime, Table& table, std::span<const std::size_t> rows) const;

  std::string name;
  std::vector<std::string> all;
  std::vector<std::string> paths;  ///< Those that have rows, or else the first.
};

}  // namespace coexec::table
