// The base and the queries of `coexec knn`, with their labels and ids.
#pragma once

#include "apps/cli/common/row_outputs.hpp"
#include "apps/table/label_column.hpp"

namespace coexec::knn {

struct Input {
  table::Table table;
  table::LabelColumn labels;  ///< A word is empty where rows have no label.
  cli::MaybeIds ids;
};

Input read_base(const Runtime& runtime, const std::string& path, const table::ReadOptions& options,
                bool has_queries);

/// The base decides the columns and the precision, so a query's answer does not depend on others.
/// `columns` may choose others. Queries may lack the labels, and either table the ids.
Input read_queries(const Runtime& runtime, const std::string& path, const table::ReadOptions& given,
                   const std::string& columns, const Input& base);

}  // namespace coexec::knn
