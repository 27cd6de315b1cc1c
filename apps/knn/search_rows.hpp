// The base and the queries of a search: checked, and at unit length under the cosine metric.
#pragma once

#include "apps/knn/index.hpp"

namespace coexec::knn {

template <Real T>
void check_shapes(Rows<T> base, const std::optional<Rows<T>>& queries) {
  if (base.count == 0 || base.dims == 0) throw Error("there are no rows to search");
  if (queries && queries->dims != base.dims) {
    throw Error("the queries have " + std::to_string(queries->dims) +
                " columns, but the base has " + std::to_string(base.dims));
  }
  check_row_count(base.count);
}

template <Real T>
struct SearchRows {
  /// With none `given`, the base's rows are the queries. Throws BadData.
  SearchRows(const Runtime& runtime, Rows<T> rows, const std::optional<Rows<T>>& given,
             Metric metric)
      : base(metric == Metric::cosine ? unit_rows(runtime, rows, unit_base) : rows),
        queries(given.value_or(base)),
        extent(extent_of(runtime, base)) {
    try {
      if (given && metric == Metric::cosine) queries = unit_rows(runtime, queries, unit_queries);
      if (given) extent.include(extent_of(runtime, queries));
    } catch (BadData& bad) {
      bad.in_queries = true;
      throw;
    }
    check_scale(extent, false);
  }

  SharedArray<T> unit_base;
  SharedArray<T> unit_queries;
  Rows<T> base;
  Rows<T> queries;
  Extent<T> extent;  ///< Of both.
};

}  // namespace coexec::knn
