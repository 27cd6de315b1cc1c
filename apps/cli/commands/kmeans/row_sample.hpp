// A sample of the rows, for judging a clustering and drawing it.
#pragma once

#include <coexec/kmeans.hpp>
#include "apps/table/table.hpp"

namespace coexec::kmeans {

class RowSample {
 public:
  static constexpr std::size_t most_rows = 2000;

  RowSample(const Runtime& runtime, const table::Table& table, const Options& options,
            const Collective& ranks);

  /// Takes the sample's labels from this rank's.
  std::vector<Label> labels_of(const Labelling& labelling) const;
  std::size_t all_rows() const { return place_.all; }
  /// The mean silhouette of the sample. None if it has only one cluster.
  std::optional<double> silhouette(const Labelling& labelling);
  /// The sample along its two main axes, or as it is if it has no more than two columns.
  std::vector<std::array<double, 2>> project() const;

 private:
  Rows<double> rows() const { return {values_.data(), picks_.size(), dims_}; }

  const Runtime& runtime_;
  const Collective& ranks_;
  Place place_;
  std::vector<std::size_t> picks_;
  std::size_t dims_;
  std::vector<double> values_;
  std::vector<double> distances_;  ///< Between all pairs, once they are needed.
};

}  // namespace coexec::kmeans
