// Chooses how the CPU searches a base, by measuring on a sample.
#pragma once

#include <coexec/runtime.hpp>

#include "apps/common/sample_search.hpp"
#include "kernels/neighbours/points.hpp"

namespace coexec::knn {

/// The searches that are to come.
template <Real T>
struct Demand {
  Rows<T> queries;  ///< Or rows like them.
  std::size_t searches = 0;
  Wanted<T> wanted;
  bool counts = false;  ///< Whether most are counts, whose number shows only later.
};

template <Real T>
struct Choice {
  std::string name() const;

  bool tree = false;
  ScanFilter<T> filter;
  bool rescaled = false;
};

/// `sample` is the base, or some of it.
template <Real T>
Choice<T> choose_search(const Runtime& runtime, Rows<T> base, Rows<T> sample,
                        const Demand<T>& demand, Kernel kernel);

}  // namespace coexec::knn
