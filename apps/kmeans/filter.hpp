// A way for the CPU to find rows' nearest centroids with less work than the definition's.
#pragma once

#include "apps/kmeans/dataset.hpp"
#include "kernels/kmeans/effort.hpp"

namespace coexec::kmeans {

struct PassPlan {
  bool repeated = false;       ///< Whether it is one of a fit's.
  std::size_t since_cold = 0;  ///< Passes before it.
  std::size_t to_come = 1;     ///< With it.
  Effort last;
};

template <Real T>
class Filter {
 public:
  virtual ~Filter() = default;

  virtual std::string name() const = 0;
  /// Its time without bounds or doubts, as a part of the definition's.
  virtual double cost() const = 0;
  /// Likewise for quantising the rows, in each of so many passes.
  virtual double packing_cost(std::size_t passes) const = 0;
  virtual bool has_bounds() const = 0;

  /// Before each pass. Returns whether the rows' bounds still hold.
  virtual bool prepare(Rows<T> centroids, const PassPlan& plan) = 0;
  /// Labels a few other rows.
  virtual Effort try_on(Rows<T> sample) const = 0;
  /// Once it is chosen: takes memory for the rows.
  virtual void adopt(const PassPlan& plan) = 0;
  /// For at most `batch_rows` rows that start a block. If `labelled`, the labels are the last
  /// pass's.
  virtual Effort label(Range rows, Label* labels, bool labelled, BoundUse use) = 0;
};

/// These give null if the filter cannot serve the rows. `bounded` asks for bounds, if there is
/// room.
template <Real T>
std::unique_ptr<Filter<T>> make_byte_filter(Dataset<T>& data, std::size_t k, Fit fit, bool bounded);
template <Real T>
std::unique_ptr<Filter<T>> make_word_filter(Dataset<T>& data, std::size_t k, Fit fit, bool bounded);
template <Real T>
std::unique_ptr<Filter<T>> make_tree_filter(Dataset<T>& data, std::size_t k);

}  // namespace coexec::kmeans
