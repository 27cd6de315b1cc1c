// The rows of a job: checked, measured, and handed to the runtime once for all its loops.
#pragma once

#include <coexec/kmeans.hpp>
#include "apps/common/points.hpp"
#include "apps/distributed/collective.hpp"
#include "apps/kmeans/copies.hpp"
#include "kernels/kmeans/device.hpp"

namespace coexec::kmeans {

/// An input whose values `produce` writes, on their way to a device.
template <Real T>
Array produced_rows(std::size_t count, std::size_t dims,
                    std::function<void(Range, void*)> produce) {
  return Array(detail::make_array({.role = detail::Role::input,
                                   .elements = count * dims,
                                   .element_bytes = sizeof(T),
                                   .per_item = dims,
                                   .real = true,
                                   .produce = std::move(produce)},
                                  0));
}

template <Real T>
class Dataset {
 public:
  /// Throws BadData, or Error for bad weights. Under the cosine metric its rows are
  /// at unit length. Unless `shared`, it is seeded on the CPU alone.
  Dataset(const Runtime& runtime, StoredRows<T> rows, std::span<const T> weights, Metric metric,
          const Collective& ranks = alone(), bool shared = true);
  /// Other rows of the same data, already scaled, of which the other ranks need not know.
  Dataset(const Dataset& whole, StoredRows<T> rows, std::span<const T> weights);

  /// Before the first pass: says that the rows will be rewritten between passes, so that no copy of
  /// them is kept.
  void make_fleeting() {
    lasting_ = false;
    copies_.keep_none();
  }
  bool lasting() const { return lasting_; }

  const Runtime& runtime() const { return runtime_; }
  const Collective& ranks() const { return ranks_; }
  /// Of this rank's rows. The extent and the layout are those of all.
  Place place() const { return place_; }
  std::vector<T> fetch(const std::vector<std::size_t>& picks) const;
  /// Empty, unless the rows have weights.
  std::vector<T> fetch_weights(const std::vector<std::size_t>& picks) const;
  bool weighted() const { return layout_.weight_limbs > 0; }
  /// What is left for speed alone, after the labels.
  std::size_t spare_bytes_per_row() const;
  const StoredRows<T>& rows() const { return rows_; }
  std::span<const T> weights() const { return weights_; }
  T weight(std::size_t row) const { return weights_.empty() ? 1 : weights_[row]; }
  Metric metric() const { return metric_; }
  const Extent<T>& extent() const { return extent_; }
  const SumLayout& layout() const { return layout_; }

  /// Throws if these centroids are not finite, or too far from the rows to measure.
  void admit(Rows<T> centroids) const;
  /// Some rows, for filters to fit themselves to and to be tried on.
  Rows<T> sample() const;
  Copies<T>& copies() { return copies_; }

  const Array& rows_array() const { return rows_array_; }
  BufferParameter weights_parameter() const {
    return weights_.empty() ? BufferParameter(no_buffer) : weights_array_;
  }
  const Array& frame_array() const { return frame_array_; }
  bool shared() const { return shared_; }
  /// Rows in a chunk, when each is measured against this many centroids.
  std::size_t chunk(std::size_t centroids) const;
  /// As many, or a smaller power of two if so many rows of a file would take too much memory.
  std::size_t cut_to_memory(std::size_t rows, std::size_t least) const;

 private:
  Runtime runtime_;
  const Collective& ranks_;
  Place place_;
  Metric metric_;
  bool shared_;
  bool lasting_ = true;
  UnitStorage<T> unit_rows_;
  StoredRows<T> rows_;
  std::span<const T> weights_;
  Extent<T> extent_;
  SumLayout layout_;
  std::vector<T> sample_;  ///< Of a large or narrow table, for the filters to fit themselves to.
  std::vector<T> frame_;
  Array frame_array_;
  Array rows_array_;
  Array weights_array_;
  Copies<T> copies_{runtime_, rows_, sample()};
};

}  // namespace coexec::kmeans
