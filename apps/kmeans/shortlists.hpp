// Each row's few cheapest centroids, when centroids have prices that only rise.
//
// A list is a filter. What it left out cost more than its last entry did when it was made, and
// costs no less now. So while two of its entries are below that, they are the row's cheapest two.
#pragma once

#include "apps/kmeans/dataset.hpp"
#include "kernels/distance/list.hpp"

namespace coexec::kmeans {

template <Real T>
struct Choice {
  friend bool operator<(const Choice& a, const Choice& b) {
    return a.cost < b.cost || (a.cost == b.cost && a.centroid < b.centroid);
  }

  double cost = std::numeric_limits<double>::infinity();  ///< Weight × distance + price.
  Neighbour<T> centroid;
};

template <Real T>
class Shortlists {
 public:
  using Two = std::array<Choice<T>, 2>;

  /// Searches on the CPU and the devices, with every price at zero. There are two centroids or
  /// more.
  Shortlists(const Dataset<T>& data, Rows<T> centroids, Kernel kernel);

  /// The two nearest, until choose() is first called.
  std::span<const Neighbour<T>> nearest(std::size_t row) const { return list(row).first(2); }
  /// Calls `take(i, its cheapest two)` for each of `rows`, which are in order, from several
  /// threads.
  void choose(std::span<const std::size_t> rows, std::span<const double> prices,
              const std::function<void(std::size_t, const Two&)>& take);
  std::size_t renewals() const { return renewals_; }

 private:
  /// A row that has spent one list is among clusters whose prices climb, and gets a longer one.
  bool renewed(std::size_t row) const { return last_prices_[row] >= 0; }
  std::span<Neighbour<T>> list(std::size_t row) const {
    return renewed(row) ? std::span(&long_lists_[row * long_length_], long_length_)
                        : std::span(&lists_[row * length_], length_);
  }
  Choice<T> priced(std::size_t row, Neighbour<T> centroid, double price) const {
    return {static_cast<double>(data_.weight(row)) * centroid.distance + price, centroid};
  }
  Two cheapest_listed(std::size_t row, std::span<const double> prices) const;
  void renew(std::span<const std::size_t> rows, std::span<const double> prices);

  const Dataset<T>& data_;
  Rows<T> centroids_;
  std::size_t length_;
  std::size_t long_length_;
  SharedArray<Neighbour<T>> lists_;
  SharedArray<Neighbour<T>> long_lists_;
  /// Of each list's last entry, when it was renewed. Negative for a first list.
  SharedArray<double> last_prices_;
  std::size_t renewals_ = 0;
  bool paged_;  ///< Whether scattered rows, or their lists, may be the pages of a file.
};

}  // namespace coexec::kmeans
