// Scores for labellings of a few rows.
#pragma once

#include <optional>

#include <coexec/runtime.hpp>

#include <coexec/rows.hpp>

namespace coexec::kmeans {

class Silhouette {
 public:
  /// Measures all the pairs.
  Silhouette(Runtime runtime, Rows<double> rows);

  /// The rows' mean. None if they have only one cluster.
  std::optional<double> operator()(std::span<const Label> labels) const;

 private:
  Runtime runtime_;
  std::vector<double> distances_;
};

/// Hubert and Arabie's: 1 for the same clusters, and about 0 for unrelated ones.
double adjusted_rand_index(std::span<const Label> first, std::span<const Label> second);

}  // namespace coexec::kmeans
