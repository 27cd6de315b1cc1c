// The range of each column's values: what fixes the width of exact sums.
#pragma once

#include <vector>

#include <coexec/rows.hpp>

namespace coexec {

template <Real T>
struct Extent {
  explicit Extent(std::size_t dims);

  void include(Rows<T> rows);
  void include(const Extent& other);

  std::vector<T> least;
  std::vector<T> greatest;
  std::vector<T> finest;  ///< The smallest magnitude above zero, or infinity.
  bool finite = true;     ///< If not, the rest means nothing.
};

}  // namespace coexec
