// The base and the queries of `coexec knn`, with their labels.
#pragma once

#include "apps/table/label_column.hpp"

namespace coexec::knn {

struct Input {
  table::Table table;
  table::LabelColumn labels;  ///< A word is empty where rows have no label.
};

Input read_base(const Runtime& runtime, const std::string& path, const table::ReadOptions& options);

/// The base decides the columns and the precision, so a query's answer does not depend on others.
Input read_queries(const Runtime& runtime, const std::string& path, table::ReadOptions options,
                   const table::Table& base);

}  // namespace coexec::knn
