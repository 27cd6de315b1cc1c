// Labels as text, numbered in order, and how well predictions match them.
#pragma once

#include <coexec/rows.hpp>

#include "apps/cli/common/outcome.hpp"
#include "apps/table/label_column.hpp"

namespace coexec::knn {

/// Labels that are all numbers are ordered, and equal, as numbers. Others are by their bytes.
struct Classes {
  /// An empty label is no_label.
  Classes(const Runtime& runtime, const table::LabelColumn& base,
          const table::LabelColumn& queries);

  std::vector<std::string> names;
  std::vector<double> numbers;  ///< Empty unless the base's labels all are.
  SharedArray<Label> of_base;
  SharedArray<Label> of_queries;
};

/// Adds the accuracy and the confusion to `keys`, and returns them as text.
std::string assess(const Runtime& runtime, const Classes& classes,
                   std::span<const Label> predictions, cli::Json& keys);

}  // namespace coexec::knn
