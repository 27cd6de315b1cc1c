// What each job keeps in memory, however small the limit. These are bounds, not counts.
#pragma once

#include <cmath>

#include "apps/cli/common/memory_limit.hpp"
#include "apps/kmeans/auction.hpp"

namespace coexec::cli {

/// The shortest chunks that k-means takes, with the quantised copy that it may make of them.
inline double chunk_need(table::Shape shape) {
  return std::min(shape.rows, 512.0) * 1.5 * shape.row_bytes();
}

/// A value of a centroid is kept in several forms, and a cluster has bounds for a chunk's rows.
inline Need labelling_need(table::Shape shape, double k) {
  const double values = k * shape.dims;
  const double open_pairs = shape.dims >= 16 ? std::min(k * 0x1p14, 0x1p20) : 0;
  return {values * shape.value_bytes, values * 64 + k * 512 + shape.rows / 2,
          chunk_need(shape) + k * 256 + open_pairs};
}

/// One set of the clusters' exact sums.
inline double sums_need(table::Shape shape, double k, bool weighted) {
  return k * shape.dims * (weighted ? 6 : 3) * shape.value_bytes * 2;
}

/// Also sums, candidates, and seeding's exact sum for each block of rows.
inline Need fit_need(table::Shape shape, double k, bool weighted) {
  const double values = k * shape.dims;
  const double sums = sums_need(shape, k, weighted);
  Need need = labelling_need(shape, k);
  need.least += values * 8;
  need.enough +=
      2 * sums + values * 10 * shape.value_bytes + k * (weighted ? 8192 : 1024) + shape.rows * 4.5;
  need.each += sums;
  return need;
}

/// The lists and shortlists of this many queries.
inline double lists_need(table::Shape shape, double queries, double k) {
  return queries * (2 * shape.row_bytes() + 64 * std::min(k + 1, shape.rows));
}

/// Beside fit_need(): a second fit and each cluster's exact error; the first batch; the bids.
inline double methods_need(table::Shape shape, double k, const kmeans::Options& options) {
  const double batch =
      options.hierarchical ? 12 * std::sqrt(k) : static_cast<double>(options.batch);
  const double first_batch =
      std::min(shape.rows, 3 * std::max(batch, options.hierarchical ? 0 : k));
  return (options.refine ? 1.2 * fit_need(shape, k, true).enough : 0) +
         (options.refine || options.hierarchical ? k * (4096 + 3 * shape.row_bytes()) : 0) +
         (batch > 0 ? first_batch * (2 * shape.dims * shape.value_bytes + 96) : 0) +
         (options.max_size > 0
              ? kmeans::auction_row_bytes * shape.rows + lists_need(shape, 256, 8) + 8 * 0x1p20
              : 0);
}

/// The least tile and batch, and lists for a chunk of queries, or for all where they are few.
inline Need search_need(table::Shape shape, double k) {
  constexpr double most_for_few = 8 * 0x1p20;
  const double few = std::min(most_for_few, lists_need(shape, 256, k) / 4);
  return {0, 8 * 0x1p20 + few, std::max(lists_need(shape, 128, k), 4 * few)};
}

/// The same with the least room for matches, and a batch of pairs on their way to a file. One query
/// may match every row.
inline Need radius_need(table::Shape shape) {
  Need need = search_need(shape, 32);
  need.enough += 6 * 0x1p20 + 16 * shape.rows;
  return need;
}

/// The least slab, and the staging of records on their way to slabs.
inline Need sort_need() { return {0, 4 * 0x1p20, 2 * 0x1p20}; }

/// Its cells are labelled and sorted before it searches. Each outlier goes whole into the report.
inline Need outliers_need(table::Shape shape, double k, double top) {
  const Need cells = labelling_need(shape, std::sqrt(shape.rows) / 2);
  const Need search = search_need(shape, k);
  top = std::min(top, shape.rows);
  return {top * shape.dims * 16,
          std::max(cells.enough, search.enough + lists_need(shape, 256, 0)) +
              top * (1024 + shape.dims * 64),
          std::max({cells.each, sort_need().each, search.each, lists_need(shape, 512, k)})};
}

}  // namespace coexec::cli
