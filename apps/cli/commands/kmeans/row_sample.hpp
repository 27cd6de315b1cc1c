// A sample of the rows, for judging a clustering and drawing it.
#pragma once

#include "apps/common/points.hpp"
#include "apps/kmeans/context.hpp"

namespace coexec::kmeans {

class RowSample {
 public:
  static constexpr std::size_t most_rows = 2000;

  template <Real T>
  RowSample(const Runtime& runtime, const StoredProblem<T>& problem, const Options& options,
            const Collective& ranks);

  /// As they are clustered: under the cosine metric, at unit length.
  Rows<double> rows() const { return rows_of(values_, deviations_.size()); }
  /// Of each column, by weight, before that scaling.
  std::span<const double> deviations() const { return deviations_; }
  /// Empty unless the rows have them.
  std::span<const double> weights() const { return weights_; }
  std::size_t all_rows() const { return place_.all; }
  /// Takes the sample's from one value for each of this rank's rows.
  template <class T>
  std::vector<T> pick(std::span<const T> values) const {
    return fetch_rows(runtime_, ranks_, Rows<T>{values.data(), values.size(), 1}, place_, picks_);
  }

 private:
  const Runtime& runtime_;
  const Collective& ranks_;
  Place place_;
  std::vector<std::size_t> picks_;
  std::vector<double> values_;
  std::vector<double> weights_;
  std::vector<double> deviations_;
};

}  // namespace coexec::kmeans
