#include "apps/kmeans/assignment.hpp"

#include "kernels/common/float_mode.hpp"
#include "kernels/distance/stored.hpp"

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
      rows_(data.rows().count),
      centroids_(k * data.rows().dims),
      labeller_(data, k, options, totals != nullptr),
      centroids_array_(data.runtime().broadcast(centroids_)),
      labels_(data.runtime().template cache<Label>(data.rows().count)),
      drift_(k),
      drift_array_(data.runtime().broadcast(drift_.totals())),
      residence_(data.runtime(), std::same_as<T, double>, device_can_update(data.layout(), k)),
      shape_(assign_shape(shape_of(data.rows(), k, options.kernel), data.weighted())) {
  const bool bounded = totals != nullptr && options.prune && options.kernel != Kernel::plain &&
                       data.runtime().may_use_devices() && data.spare_bytes_per_row() >= sizeof(T);
  if (bounded) bounds_ = data.runtime().template cache<T>(data.rows().count);
}

template <Real T>
Operands Assignment<T>::operands() const {
  return {.rows = data_.rows_array(),
          .base = centroids_array_,
          .frame = data_.frame_array(),
          .count = static_cast<std::uint32_t>(k_),
          .lasting_rows = data_.lasting() ? data_.rows().count : 0,
          .scratch_bytes = data_.runtime().portion_bytes() / 4};
}

template <Real T>
void Assignment<T>::restart(std::span<const T> centroids) {
  std::ranges::copy(centroids, centroids_.begin());
  labels_.changed();
  residence_.reset();
}

template <Real T>
void Assignment<T>::fetch() {
  if (!residence_.active()) return;
  residence_.fetch(std::as_writable_bytes(std::span(centroids_)));
  if (!residence_.active()) labels_.changed();
}

template <Real T>
void Assignment<T>::come_home() {
  fetch();
  residence_.end();
  labels_.changed();
}

template <Real T>
void Assignment<T>::begin(bool cold, bool searching) {
  cold_.set(cold ? 1 : 0);
  searching_ = searching;
  if (!searching) return;
  centroids_array_.changed();
  if (data_.runtime().may_use_devices()) may_underflow_.set(may_underflow<T>(centroids_) ? 1 : 0);
  labeller_.begin(centroid_rows(), cold);
}

template <Real T>
void Assignment<T>::prepare_cpu() {
  if (searching_) labeller_.prepare();
}

template <Real T>
void Assignment<T>::assign_chunk(const Chunk& chunk) {
  if (residence_.active() && !chunk.cold) return;
  std::vector<Move> moves;
  for_batches(chunk, [&](Range rows) {
    Label* labels = labels_.data() + rows.begin;
    std::array<Label, batch_rows> before;
    if (chunk.cold) {
      std::fill_n(before.begin(), rows.size(), no_label);
    } else {
      std::copy_n(labels, rows.size(), before.begin());
    }
    labeller_.label(rows, labels, chunk.worker);
    moves.clear();
    list_moves(rows.begin, {before.data(), rows.size()}, labels, moves);
    totals_->record(chunk.worker, moves);
    if (!bounds_) return;
    T* bounds = bounds_->data();
    for (const Move& move : moves) bounds[move.row] = 0;
  });
}

template <Real T>
void Assignment<T>::follow_drift(bool cold) {
  drift_array_.changed();
  if (cold) return drift_.reset(centroid_rows());
  data_.runtime().for_each(
      k_, std::max<std::size_t>(32, 65536 / data_.rows().dims),
      in_standard_mode([&](Range some) { drift_.measure(centroid_rows(), some); }));
  drift_.accumulate();
}

template <Real T>
Loop Assignment<T>::make_assign_loop() {
  LoopOptions options = labeller_.loop_options("assign");
  options.arrays.push_back(labels_);
  options.begin = [this](bool caches_cold) {
    // A rank with no rows has no caches to be cold, but its sums must still start from zero.
    const bool cold = caches_cold || rows_ == 0;
    residence_.begin_pass(cold);
    if (residence_.active() && !cold) return begin(false, false);
    begin(cold, true);
    totals_->begin(cold);
    if (bounds_) follow_drift(cold);
  };
  options.begin_on_cpu = [this] { prepare_cpu(); };
  const SumLayout& layout = data_.layout();
  const assign_cl::Assign kernel{.base_may_underflow = may_underflow_,
                                 .cold = cold_,
                                 .labels = labels_,
                                 .weights = data_.weights_parameter(),
                                 .bits = static_cast<std::uint32_t>(layout.bits),
                                 .weight_at = static_cast<std::uint32_t>(layout.weight_at()),
                                 .rows_at = static_cast<std::uint32_t>(layout.rows_at()),
                                 .units = data_.runtime().broadcast(layout.units),
                                 .changes = no_buffer,
                                 .bounds = bounds_ ? BufferParameter(*bounds_) : no_buffer,
                                 .drift = drift_array_};
  return data_.runtime().loop(
      data_.rows().count, in_standard_mode([this](const Chunk& chunk) { assign_chunk(chunk); }),
      lloyd_body(shape_,
                 residence_.arguments(operands(), kernel, data_.metric() == Metric::cosine)),
      std::move(options));
}

// A loop, since the labels may be on a device.
template <Real T>
void Assignment<T>::subtract(Range rows) {
  const auto leave = [this](const Chunk& chunk) {
    std::vector<Move> moves;
    for (std::size_t row = chunk.begin; row < chunk.end && !chunk.cold; ++row)
      moves.push_back({row, labels_.data()[row], no_label});
    totals_->record(chunk.worker, moves);
  };
  LoopOptions options{
      .name = "subtract", .chunk = batch_rows, .arrays = {labels_}, .begin = [this](bool /*cold*/) {
        totals_->begin(false);
      }};
  Loop loop = data_.runtime().loop(rows.end, in_standard_mode(leave), {}, std::move(options));
  // Without the labels, the next pass must start the totals again.
  if (loop.run(rows).cold) return labels_.changed();
  totals_->finish({});
}

template <Real T>
void Assignment<T>::assign(std::size_t more, bool may_reside) {
  if (!assign_) assign_ = make_assign_loop();
  // Labels that only measure() has given are not in the totals.
  if (summed_ == 0) labels_.changed();
  if (summed_ > rows_ && rows_ > 0) subtract({rows_, summed_});
  summed_ = rows_;
  assign_->expect(more + 1);
  labeller_.expect(more + 1);
  if (may_reside && residence_.try_to_begin(*assign_, more)) labels_.changed();
  PassStats stats = assign_->run({0, rows_});
  // Labels that are streamed outlive a device, and the sums that it kept for them do not.
  if (residence_.active() && !stats.cold && stats.device_share == 0) {
    labels_.changed();
    stats = assign_->run({0, rows_});
  }
  const std::vector<Parcel> parcels = residence_.end_pass(stats);
  if (residence_.active()) return;
  const auto began = std::chrono::steady_clock::now();
  totals_->finish(parcels);
  residence_.host_took(seconds_since(began));
}

template <Real T>
void Assignment<T>::measure_chunk(const Chunk& chunk) {
  for_batches(chunk, [&](Range rows) {
    Label* labels = labels_.data() + rows.begin;
    if (chunk.cold) labeller_.label(rows, labels, chunk.worker);
    std::copy_n(labels, rows.size(), &labels_out_[rows.begin]);
    StoredSelection(data_.rows().slice(rows))
        .paired(centroid_rows(), labels, &distances_[rows.begin]);
  });
}

template <Real T>
Loop Assignment<T>::make_measure_loop() {
  const Runtime& runtime = data_.runtime();
  labels_out_ = runtime.allocate<Label>(data_.rows().count);
  distances_ = runtime.allocate<T>(data_.rows().count);
  LoopOptions options = labeller_.loop_options(data_.lasting() ? "measure" : "batch");
  options.arrays.push_back(labels_);
  options.begin = [this](bool cold) { begin(cold, cold); };
  options.begin_on_cpu = [this] { prepare_cpu(); };
  const assign_cl::Measure kernel{.base_may_underflow = may_underflow_,
                                  .cold = cold_,
                                  .labels = labels_,
                                  .labels_out = runtime.output(labels_out_),
                                  .distances = runtime.output(distances_)};
  return runtime.loop(data_.rows().count,
                      in_standard_mode([this](const Chunk& chunk) { measure_chunk(chunk); }),
                      measure_body(shape_, operands(), kernel), std::move(options));
}

template <Real T>
Measured<T> Assignment<T>::measure(std::size_t more) {
  if (!measure_) measure_ = make_measure_loop();
  if (residence_.active()) centroids_array_.changed();
  measure_->expect(more + 1);
  labeller_.expect(more + 1);
  measure_->run({0, rows_});
  return {labels_out_, distances_};
}

template <Real T>
Labelling Assignment<T>::summarise(Measured<T> measured) {
  // The labels leave with the result, so another measure() makes a new loop with new ones.
  Labelling result = kmeans::summarise<T>(data_, k_, std::move(labels_out_), measured.distances);
  measure_.reset();
  distances_ = {};
  return result;
}

template class Assignment<float>;
template class Assignment<double>;

}  // namespace coexec::kmeans
