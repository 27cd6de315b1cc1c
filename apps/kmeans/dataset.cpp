#include "apps/kmeans/dataset.hpp"

#include <utility>

#include "kernels/device/frame.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
SumLayout lay_out(const Extent<T>& extent, std::size_t rows, std::span<const T> weights) {
  if (weights.empty()) return SumLayout(extent, static_cast<const Extent<T>*>(nullptr), rows);
  if (weights.size() != rows) {
    throw Error("there are " + std::to_string(weights.size()) + " weights for " +
                std::to_string(rows) + " rows");
  }
  const auto bad =
      std::ranges::find_if_not(weights, [](T w) { return w >= 0 && std::isfinite(w); });
  if (bad != weights.end()) {
    throw Error("the weight of row " + std::to_string(bad - weights.begin()) +
                " is negative or not finite");
  }
  Extent<T> weight_extent(1);
  weight_extent.include(Rows<T>{weights.data(), rows, 1});
  if (!(weight_extent.greatest[0] > 0)) throw Error("all the weights are zero");
  return SumLayout(extent, &weight_extent, rows);
}

template <Real T>
Rows<T> not_empty(Rows<T> rows) {
  if (rows.count == 0 || rows.dims == 0) throw Error("there is no data to cluster");
  return rows;
}

}  // namespace

template <Real T>
Dataset<T>::Dataset(const Runtime& runtime, Rows<T> rows, std::span<const T> weights, Metric metric,
                    bool shared)
    : runtime_(runtime),
      metric_(metric),
      shared_(shared),
      rows_(metric == Metric::cosine ? unit_rows(runtime, not_empty(rows), unit_rows_)
                                     : not_empty(rows)),
      weights_(weights),
      extent_(extent_of(runtime, rows_)),
      layout_(lay_out(extent_, rows.count, weights)),
      frame_(make_frame(rows_, extent_)),
      frame_array_(runtime.broadcast(frame_)),
      rows_array_(runtime.input(rows_.values(), rows.dims)),
      // A kernel needs some buffer for an argument that it will not read.
      weights_array_(weights.empty() ? runtime.broadcast(weights) : runtime.input(weights)) {
  check_scale(extent_, true);
}

template <Real T>
void Dataset<T>::admit(Rows<T> centroids) const {
  Extent<T> joint = extent_;
  joint.include(centroids);
  if (!joint.finite) throw Error("the centroids are not all finite numbers");
  check_scale(joint, false);
}

template <Real T>
PackedRows<T>* Dataset<T>::packed() {
  if (!std::exchange(tried_packing_, true)) {
    if (std::optional<Grid<T>> grid = Grid<T>::fit(rows_)) packed_.emplace(rows_, std::move(*grid));
  }
  return packed_ ? &*packed_ : nullptr;
}

template <Real T>
ProgramShape Dataset<T>::shape(std::size_t centroids) const {
  return {std::same_as<T, double>, rows_.dims, !weights_.empty(), centroids};
}

template <Real T>
std::size_t Dataset<T>::chunk(std::size_t centroids) const {
  // Long chunks fill the filter's tiles. They are cut for the sake of balance, and of cancelling.
  constexpr std::size_t chunks_per_worker = 16;
  constexpr std::size_t least_terms = std::size_t{1} << 18;
  constexpr std::size_t most_terms = std::size_t{1} << 30;
  const std::size_t terms = rows_.dims * (centroids + 8);
  const std::size_t balanced = rows_.count / (chunks_per_worker * runtime_.workers());
  const std::size_t rows = std::min(std::max(balanced, least_terms / terms), most_terms / terms);
  return std::bit_floor(std::clamp(rows, block_rows, batch_rows));
}

template class Dataset<float>;
template class Dataset<double>;

}  // namespace coexec::kmeans
