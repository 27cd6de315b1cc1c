// The rows of a job: checked, measured, and handed to the runtime once for all its loops.
#pragma once

#include "apps/kmeans/kmeans.hpp"
#include "apps/kmeans/packed_rows.hpp"
#include "kernels/kmeans_program.hpp"

namespace coexec::kmeans {

template <Real T>
class Dataset {
 public:
  /// Throws BadData, or Error for bad weights. Under the cosine metric it keeps a copy of the rows
  /// at unit length. Unless `shared`, its loops run on the CPU alone.
  Dataset(const Runtime& runtime, Rows<T> rows, std::span<const T> weights, Metric metric,
          bool shared = true);

  const Runtime& runtime() const { return runtime_; }
  Rows<T> rows() const { return rows_; }
  std::span<const T> weights() const { return weights_; }
  T weight(std::size_t row) const { return weights_.empty() ? 1 : weights_[row]; }
  Metric metric() const { return metric_; }
  const Extent<T>& extent() const { return extent_; }
  const SumLayout& layout() const { return layout_; }

  /// Throws if these centroids are not finite, or too far from the rows to measure.
  void admit(Rows<T> centroids) const;
  /// Null if the filter cannot serve these rows.
  PackedRows<T>* packed();

  const Array& rows_array() const { return rows_array_; }
  const Array& weights_array() const { return weights_array_; }
  ProgramShape shape(std::size_t centroids) const;
  template <class... Arguments>
  DeviceBody kernel(const char* name, const ProgramShape& shape,
                    const Arguments&... arguments) const {
    if (!shared_) return {};
    return Runtime::kernel(kmeans_source(), name, arguments...).tuned(shape);
  }
  /// Rows in a chunk, when each is measured against this many centroids.
  std::size_t chunk(std::size_t centroids) const;

 private:
  Runtime runtime_;
  Metric metric_;
  bool shared_;
  SharedArray<T> unit_rows_;
  Rows<T> rows_;
  std::span<const T> weights_;
  Extent<T> extent_;
  SumLayout layout_;
  Array rows_array_;
  Array weights_array_;
  std::optional<PackedRows<T>> packed_;
  bool tried_packing_ = false;
};

/// Scales to unit length. False, leaving `unit` zero, for a vector of zeros.
template <Real T>
bool normalise(std::span<const T> vector, std::span<T> unit);

/// Rows in a chunk of a CPU loop that does a little with each value.
inline std::size_t light_chunk(std::size_t dims) {
  return std::max<std::size_t>(1, (std::size_t{1} << 18) / dims);
}

/// Copies the rows that `picks` lists.
template <Real T, class Index>
std::vector<T> gather(Rows<T> rows, const std::vector<Index>& picks) {
  std::vector<T> values;
  values.reserve(picks.size() * rows.dims);
  for (const Index row : picks) values.insert(values.end(), rows[row].begin(), rows[row].end());
  return values;
}

}  // namespace coexec::kmeans
