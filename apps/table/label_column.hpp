// A column that is read as text, to classify by.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::table {

struct LabelColumn {
  std::vector<std::string> words;  ///< Each once, in the order of its first row.
  SharedArray<Label> of_rows;      ///< Which of them each row of the table has.
};

/// `column` is the file's, from 0.
LabelColumn read_labels(const Runtime& runtime, const Source& source, const Table& table,
                        std::size_t column);

}  // namespace coexec::table
