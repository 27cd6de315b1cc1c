// The columns that were not clustered, and how the values of those with few fall among the
// clusters.
#pragma once

#include "apps/table/table.hpp"

namespace coexec::kmeans {

struct Category {
  struct Value {
    std::string text;
    std::size_t rows = 0;
    std::vector<std::size_t> by_cluster;
  };

  std::string name;
  std::vector<Value> values;  ///< The commonest first.
};

struct Unused {
  std::vector<table::Column> columns;  ///< On the first rank.
  std::vector<Category> categories;
  std::vector<table::Column> too_varied;  ///< Text, but with too many values to count.
};

/// Counts in the first `clusters`. Every rank calls it.
Unused unused_columns(const table::Table& table, std::span<const Label> labels,
                      std::size_t clusters, const Collective& ranks);

}  // namespace coexec::kmeans
