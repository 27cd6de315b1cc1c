#include "apps/kmeans/assignment.hpp"

#include "kernels/distance/distance.hpp"
#include "kernels/float_mode.hpp"

namespace coexec::kmeans {
namespace {

template <class Use>
void for_batches(Range rows, Use use) {
  for (std::size_t first = rows.begin; first < rows.end; first += batch_rows) {
    use(Range{first, std::min(rows.end, first + batch_rows)});
  }
}

}  // namespace

template <Real T>
Assignment<T>::Assignment(Dataset<T>& data, std::size_t k, const Options& options,
                          Totals<T>* totals)
    : data_(data),
      k_(k),
      totals_(totals),
      centroids_(k * data.rows().dims),
      search_(data, k, options, totals != nullptr),
      centroids_array_(data.runtime().broadcast(centroids_)),
      labels_(data.runtime().template cache<Label>(data.rows().count)),
      shape_(totals != nullptr ? data.shape(k).summing(data.layout()) : data.shape(k)),
      travel_(k),
      travel_array_(data.runtime().broadcast(travel_.totals())) {
  shape_.kernel = options.kernel;
  shape_.bounds = totals != nullptr && options.prune && options.kernel != Kernel::plain &&
                  data.runtime().may_use_devices() && data.spare_bytes_per_row() >= sizeof(T);
  if (shape_.bounds) keys_ = data.runtime().template cache<T>(data.rows().count);
}

template <Real T>
template <class... Arguments>
DeviceBody Assignment<T>::device_body(const char* name, const Arguments&... own) const {
  return scored(
      data_.kernel(name, shape_, data_.rows_array(), centroids_array_, data_.frame_array(),
                   static_cast<std::uint32_t>(k_), delicate_, cold_, labels_, own...),
      shape_, [name, k = static_cast<std::uint32_t>(k_)](const Launch& launch, Pathfinder& finder) {
        const std::span buffers = launch.buffers;
        finder.run(launch, {name, buffers[0], buffers[1], buffers[2], k, launch.arguments()},
                   {0, launch.items.size()});
      });
}

template <Real T>
void Assignment<T>::restart(std::span<const T> centroids) {
  std::ranges::copy(centroids, centroids_.begin());
  labels_.changed();
}

template <Real T>
void Assignment<T>::begin(bool cold, bool searching) {
  cold_.set(cold ? 1 : 0);
  if (!searching) return;
  centroids_array_.changed();
  delicate_.set(delicate<T>(centroids_) ? 1 : 0);
  search_.begin(centroid_rows(), cold);
}

template <Real T>
void Assignment<T>::assign_chunk(const Chunk& chunk) {
  std::vector<Move> moves;
  for_batches(chunk, [&](Range rows) {
    Label* labels = labels_.data() + rows.begin;
    std::array<Label, batch_rows> before;
    if (chunk.cold) {
      std::fill_n(before.begin(), rows.size(), no_label);
    } else {
      std::copy_n(labels, rows.size(), before.begin());
    }
    search_.label(rows, labels);
    moves.clear();
    list_moves(rows.begin, {before.data(), rows.size()}, labels, moves);
    totals_->record(chunk.worker, moves);
    if (!keys_) return;
    T* keys = keys_->data();
    for (const Move& move : moves) keys[move.row] = 0;
  });
}

template <Real T>
Loop Assignment<T>::make_assign_loop() {
  LoopOptions options = search_.loop_options("assign");
  options.arrays.insert(options.arrays.end(), {labels_, totals_->changes()});
  options.begin = [this](bool caches_cold) {
    // A rank with no rows has no caches to be cold, but its sums must still start from zero.
    const bool cold = caches_cold || data_.rows().count == 0;
    begin(cold, true);
    totals_->begin(cold);
    if (!keys_) return;
    travel_.follow(data_.runtime(), centroid_rows(), cold);
    travel_array_.changed();
  };
  return data_.runtime().loop(
      data_.rows().count, in_standard_mode([this](const Chunk& chunk) { assign_chunk(chunk); }),
      // A kernel needs some buffer for an argument that it will not read.
      device_body("assign", data_.weights_array(), data_.runtime().broadcast(data_.layout().units),
                  totals_->changes(), keys_ ? Array(*keys_) : travel_array_, travel_array_),
      std::move(options));
}

template <Real T>
void Assignment<T>::assign(std::size_t more) {
  if (!assign_) assign_ = make_assign_loop();
  assign_->expect(more + 1);
  const PassStats stats = assign_->run();
  totals_->finish(stats.device_share > 0);
}

template <Real T>
void Assignment<T>::measure_chunk(const Chunk& chunk) {
  for_batches(chunk, [&](Range rows) {
    Label* labels = labels_.data() + rows.begin;
    if (chunk.cold) search_.label(rows, labels);
    std::copy_n(labels, rows.size(), &labels_out_[rows.begin]);
    distance_kernels<T>().paired(data_.rows().slice(rows), centroid_rows(), labels,
                                 &distances_[rows.begin]);
  });
}

template <Real T>
Loop Assignment<T>::make_measure_loop() {
  const Runtime& runtime = data_.runtime();
  labels_out_ = runtime.allocate<Label>(data_.rows().count);
  distances_ = runtime.allocate<T>(data_.rows().count);
  LoopOptions options = search_.loop_options("measure");
  options.arrays.push_back(labels_);
  options.begin = [this](bool cold) { begin(cold, cold); };
  return runtime.loop(
      data_.rows().count, in_standard_mode([this](const Chunk& chunk) { measure_chunk(chunk); }),
      device_body("measure", runtime.output(labels_out_), runtime.output(distances_)),
      std::move(options));
}

template <Real T>
Measured<T> Assignment<T>::measure() {
  if (!measure_) measure_ = make_measure_loop();
  measure_->run();
  return {labels_out_, distances_};
}

template <Real T>
Labelling Assignment<T>::summarise() {
  struct alignas(64) Part {
    ExactSum inertia;
    std::vector<std::size_t> sizes;
  };
  const Measured<T> measured = measure();
  std::vector<Part> parts(data_.runtime().workers());
  data_.runtime().for_each(data_.rows().count, light_chunk(8),
                           in_standard_mode([&](const Chunk& chunk) {
                             Part& part = parts[chunk.worker];
                             part.sizes.resize(k_);
                             for (std::size_t row = chunk.begin; row < chunk.end; ++row) {
                               part.inertia.add_product(data_.weight(row), measured.distances[row]);
                               ++part.sizes[measured.labels[row]];
                             }
                           }));

  // The labels leave with the result, so another measure() makes a new loop with new ones.
  Labelling result{std::move(labels_out_), std::vector<std::size_t>(k_)};
  measure_.reset();
  distances_ = {};
  ExactSum inertia;
  for (const Part& part : parts) {
    inertia += part.inertia;
    for (std::size_t label = 0; label < part.sizes.size(); ++label) {
      result.sizes[label] += part.sizes[label];
    }
  }
  data_.ranks().add_up(result.sizes);
  data_.ranks().add_up({&inertia, 1});
  result.inertia = inertia.rounded();
  if (std::isinf(result.inertia)) throw Error("the inertia overflows float64. Rescale the data.");
  return result;
}

template class Assignment<float>;
template class Assignment<double>;

}  // namespace coexec::kmeans
