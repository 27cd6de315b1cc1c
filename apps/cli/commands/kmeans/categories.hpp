// The columns that were not clustered, and how the values of those with few fall among the
// clusters.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::kmeans {

struct Category {
  struct Value {
    std::string text;
    double share = 0;            ///< Of all the rows, by weight.
    std::vector<double> shares;  ///< Of each cluster's.
  };

  std::string name;
  std::vector<Value> values;  ///< The commonest first.
};

struct Unused {
  std::vector<table::Column> columns;  ///< On the first rank.
  std::vector<Category> categories;
  std::vector<table::Column> too_varied;  ///< Text, but with too many values to count.
};

struct Clustered {
  std::span<const Label> labels;
  std::size_t clusters = 0;  ///< The first so many are profiled.
  std::function<double(std::size_t row)> weight_of;
  std::string weights_column;
};

/// Every rank calls it.
Unused unused_columns(const table::Table& table, const Clustered& clustered,
                      const Collective& ranks);

}  // namespace coexec::kmeans
