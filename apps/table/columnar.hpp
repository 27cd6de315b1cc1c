// Parquet and Arrow. Their values are gathered into the rows that a .npy file would hold, and are
// then taken as that file's would be.
#pragma once

#include "apps/table/binary.hpp"

namespace coexec::table {

struct Gathered {
  Table table;  ///< Without values. Its rows are those that have no null.
  Source values;
  BinaryLayout layout;
  std::vector<bool> integers;  ///< For each column that nobody chose, whether it has them.
};

Gathered gather_columnar(const Runtime& runtime, const Source& source, const ReadOptions& options);
/// Gives the table its values.
Table load_gathered(const Runtime& runtime, Gathered gathered, const ReadOptions& options);

}  // namespace coexec::table
