// Rows along their first two principal axes, for a picture.
#pragma once

#include <array>
#include <vector>

#include <coexec/rows.hpp>

namespace coexec::kmeans {

struct Component {
  std::vector<double> scores;  ///< One for each row.
  double share = 0;            ///< Of the variance.
};

/// Each axis points so that its largest loading is positive.
std::array<Component, 2> principal_components(Rows<double> rows);

}  // namespace coexec::kmeans
