// What each cluster's rows are like, beside all the rows.
#pragma once

#include "apps/cli/commands/kmeans/categories.hpp"
#include "apps/cli/commands/kmeans/model.hpp"
#include "apps/cli/commands/kmeans/row_sample.hpp"

namespace coexec::kmeans {

/// In the input's units, of each of `counts` clusters as cluster_means() has them. Empty if the
/// rows are too far apart to be summed, which only the cosine metric allows.
template <Real T>
std::vector<double> plain_means(const Runtime& runtime, const Model& model, StoredRows<T> rows,
                                std::span<const T> weights, std::span<const Label> labels,
                                std::initializer_list<std::size_t> counts, const Collective& ranks);

struct Profile {
  static constexpr std::size_t most_clusters = 50;

  /// `means` are those of all the rows, and then of each cluster.
  Profile(const Model& model, std::span<const std::size_t> sizes, std::vector<double> means,
          const RowSample& sample, Unused unused);

  bool has_means() const { return !means.empty(); }
  double overall(std::size_t column) const { return means[column]; }
  double mean(std::size_t cluster, std::size_t column) const {
    return means[(cluster + 1) * deviations.size() + column];
  }
  /// From the overall mean, in standard deviations.
  double offset(std::size_t cluster, std::size_t column) const;
  /// To about a hundredth of the column's deviation.
  std::string rounded(double value, std::size_t column) const;
  /// Those that differ most among the clusters, in the file's order.
  std::vector<std::size_t> telling_columns(std::size_t most) const;
  /// A sentence on what sets it apart.
  std::string describe(std::size_t cluster) const;

  std::span<const table::Column> columns;
  std::span<const std::size_t> sizes;  ///< Of the clusters that are profiled.
  std::size_t rows = 0;
  std::vector<double> means;
  std::vector<double> deviations;
  Unused unused;
};

}  // namespace coexec::kmeans
