// Chooses how many principal axes the 8-bit filter scores first, by measuring on a sample.
#pragma once

#include <coexec/runtime.hpp>

#include "apps/common/sample_search.hpp"

namespace coexec {

/// A job that scores `pairs` in all, of one of `rows` and one of `base`.
template <Real T>
struct PrefixJob {
  StoredRows<T> rows;
  Rows<T> base;
  double pairs = 0;
  double projections = 0;  ///< How many rows of either kind it would project.
  Wanted<T> wanted;
};

/// The prefix that would save the job most, if any saves much. The axes are those of its rows.
template <Real T>
std::optional<ByteQuantiser<T>> choose_prefix(const Runtime& runtime, const ByteQuantiser<T>& whole,
                                              const PrefixJob<T>& job);

}  // namespace coexec
