// A few of a job's rows, which every rank holds and works on by itself.
#pragma once

#include "apps/kmeans/seeding.hpp"

namespace coexec::kmeans {

template <Real T>
class Subset {
 public:
  /// The picks number the rows of all the ranks.
  Subset(const Dataset<T>& whole, const std::vector<std::size_t>& picks)
      : whole_(whole),
        values_(whole.fetch(picks)),
        weights_(whole.fetch_weights(picks)),
        data_(whole, rows_of(values_, whole.rows().dims), weights_) {}

  Dataset<T>& data() { return data_; }
  /// With as many others. The data must have been made fleeting.
  void replace(const std::vector<std::size_t>& picks) {
    std::ranges::copy(whole_.fetch(picks), values_.begin());
    std::ranges::copy(whole_.fetch_weights(picks), weights_.begin());
    data_.rows_array().changed();
  }

 private:
  const Dataset<T>& whole_;
  std::vector<T> values_;
  std::vector<T> weights_;
  Dataset<T> data_;
};

/// So many random rows to seed k centroids from. They are doubled until k of them have weight, or
/// they are all.
template <Real T>
std::vector<std::size_t> rows_to_seed(const Dataset<T>& data, std::size_t count, std::size_t k,
                                      Random random) {
  const std::size_t all = data.place().all;
  for (;; count *= 2) {
    std::vector<std::size_t> picks = sample_rows(all, std::min(count, all), random);
    const std::vector<T> weights = data.fetch_weights(picks);
    if (count >= all || picks.size() - std::ranges::count(weights, 0) >= k) return picks;
  }
}

}  // namespace coexec::kmeans
