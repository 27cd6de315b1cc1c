#include "apps/kmeans/dataset.hpp"

#include "kernels/scorers/gpu/frame.hpp"

namespace coexec::kmeans {
namespace {

template <Real T>
Extent<T> joined(const Collective& ranks, Extent<T> extent) {
  const std::array all{ranks.join<T>(extent.least), ranks.join<T>(extent.greatest),
                       ranks.join<T>(extent.finest)};
  for (std::size_t at = 0, dims = extent.least.size(); at < all[0].size(); ++at) {
    extent.least[at % dims] = std::min(extent.least[at % dims], all[0][at]);
    extent.greatest[at % dims] = std::max(extent.greatest[at % dims], all[1][at]);
    extent.finest[at % dims] = std::min(extent.finest[at % dims], all[2][at]);
  }
  return extent;
}

template <Real T>
SumLayout lay_out(const Runtime& runtime, const Collective& ranks, const Extent<T>& extent,
                  Place place, std::span<const T> weights) {
  if (ranks.place(weights.size()).all == 0)
    return SumLayout(extent, static_cast<const Extent<T>*>(nullptr), place.all);
  if (weights.size() != place.own.size()) {
    throw Error("there are " + std::to_string(weights.size()) + " weights for " +
                std::to_string(place.own.size()) + " rows");
  }
  Extent<T> weight_extent(1);
  in_steps(runtime, weights.size(), step_of(sizeof(T)), [&](Range rows) {
    const std::span some = weights.subspan(rows.begin, rows.size());
    const auto bad = std::ranges::find_if_not(some, [](T w) { return w >= 0 && std::isfinite(w); });
    if (bad != some.end()) {
      throw Error("the weight of row " + std::to_string(&*bad - weights.data()) +
                  " is negative or not finite");
    }
    weight_extent.include(Rows<T>{some.data(), some.size(), 1});
  });
  weight_extent = joined(ranks, weight_extent);
  if (!(weight_extent.greatest[0] > 0))
    throw Error("all the weights are zero, or too small for this precision");
  return SumLayout(extent, &weight_extent, place.all);
}

Place not_empty(Place place, std::size_t dims) {
  if (place.all == 0 || dims == 0) throw Error("there is no data to cluster");
  return place;
}

template <Real T>
std::vector<T> sample_of(const Runtime& runtime, StoredRows<T> rows) {
  const std::size_t size = sample_size(rows.dims);
  return gather_sample(runtime, rows, rows.narrow() || rows.count > 16 * size ? size : 0);
}

/// Narrow rows are widened on their way to a device.
template <Real T>
Array input_of(const Runtime& runtime, StoredRows<T> rows) {
  if (!rows.narrow()) return runtime.input(rows.native().values(), rows.dims);
  const auto produce = [rows](Range values, void* out) {
    const StandardFloatMode mode;
    rows.copy_values(values, static_cast<T*>(out));
  };
  return produced_rows<T>(rows.count, rows.dims, produce);
}

}  // namespace

template <Real T>
Dataset<T>::Dataset(const Runtime& runtime, StoredRows<T> rows, std::span<const T> weights,
                    Metric metric, const Collective& ranks, bool shared)
    : runtime_(runtime),
      ranks_(ranks),
      place_(not_empty(ranks.place(rows.count), rows.dims)),
      metric_(metric),
      shared_(shared),
      rows_(metric == Metric::cosine ? unit_rows(runtime, rows, unit_rows_) : rows),
      weights_(weights),
      extent_(joined(ranks, extent_of(runtime, rows_))),
      layout_(lay_out(runtime, ranks, extent_, place_, weights)),
      sample_(sample_of(runtime_, rows_)),
      frame_(make_frame(sample(), extent_)),
      frame_array_(runtime.broadcast(frame_)),
      rows_array_(input_of(runtime, rows_)),
      weights_array_(runtime.input(weights)) {
  check_scale(extent_, true);
}

template <Real T>
Dataset<T>::Dataset(const Dataset& whole, StoredRows<T> rows, std::span<const T> weights)
    : runtime_(whole.runtime_),
      ranks_(alone()),
      place_(ranks_.place(rows.count)),
      metric_(whole.metric_),
      shared_(whole.shared_),
      rows_(rows),
      weights_(weights),
      extent_(whole.extent_),
      layout_(whole.layout_),
      sample_(sample_of(runtime_, rows_)),
      frame_(make_frame(sample(), extent_)),
      frame_array_(runtime_.broadcast(frame_)),
      rows_array_(input_of(runtime_, rows_)),
      weights_array_(runtime_.input(weights)) {}

template <Real T>
Rows<T> Dataset<T>::sample() const {
  return sample_.empty() ? rows_.native() : rows_of(sample_, rows_.dims);
}

template <Real T>
std::vector<T> Dataset<T>::fetch(const std::vector<std::size_t>& picks) const {
  return fetch_rows(runtime_, ranks_, rows_, place_, picks);
}

template <Real T>
std::vector<T> Dataset<T>::fetch_weights(const std::vector<std::size_t>& picks) const {
  if (!weighted()) return {};
  return fetch_rows(runtime_, ranks_, Rows<T>{weights_.data(), weights_.size(), 1}, place_, picks);
}

template <Real T>
std::size_t Dataset<T>::spare_bytes_per_row() const {
  return copies_.spare_bytes_per_row();
}

template <Real T>
void Dataset<T>::admit(Rows<T> centroids) const {
  Extent<T> joint = extent_;
  joint.include(centroids);
  if (!joint.finite) throw Error("the centroids are not all finite numbers");
  check_scale(joint, false);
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
  return cut_to_memory(std::bit_floor(std::clamp(rows, block_rows, batch_rows)), block_rows);
}

template <Real T>
std::size_t Dataset<T>::cut_to_memory(std::size_t rows, std::size_t least) const {
  if (!beyond_room(runtime_, rows_.bytes())) return rows;
  return std::clamp(std::bit_floor(2 * step_of(rows_.dims * sizeof(T))), least, rows);
}

template class Dataset<float>;
template class Dataset<double>;

}  // namespace coexec::kmeans
