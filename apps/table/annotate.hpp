// Writes the input's rows as they were, with further columns after them.
#pragma once

#include "apps/table/ids.hpp"
#include "apps/table/output_file.hpp"

namespace coexec::table {

/// Throws if the table's files cannot make one at `path`. Every rank calls it.
void check_annotation(const Table& table, const std::string& path, const Collective& ranks);

class Annotator {
 public:
  /// Every rank makes one, before any writes.
  Annotator(const Table& table, const std::string& path, const Collective& ranks);

  /// `added` have a cell for each of this rank's rows of the files. `ids` go before them where
  /// the file is binary, since only its data is written.
  void write(OutputFile& file, std::vector<OutputColumn> added,
             const std::optional<Ids>& ids) const;

 private:
  const Table& table_;
  std::vector<std::string> names_;  ///< Of the input's columns.
  std::string schema_;              ///< Of columnar files that become Parquet.
  std::vector<CellType> types_;     ///< Likewise, for text that becomes Parquet.
};

}  // namespace coexec::table
