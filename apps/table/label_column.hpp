// A column that is read as text, to classify by.
#pragma once

#include "apps/table/cells.hpp"

namespace coexec::table {

struct LabelColumn {
  std::vector<std::string> words;  ///< Each once, in the order of its first row.
  SharedArray<Label> of_rows;      ///< Which of them each row of the table has.
};

LabelColumn read_labels(const Runtime& runtime, const Table& table, const ColumnOf& column_of);

}  // namespace coexec::table
