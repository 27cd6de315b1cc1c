#include "apps/kmeans/cell_search.hpp"

#include "kernels/common/float_mode.hpp"
#include "kernels/distance/stored.hpp"
#include "kernels/kmeans/device_cells.hpp"

namespace coexec::kmeans {
namespace {

/// Enough that a cell's visits fill their tiles, and no more, so that a row is still in the cache
/// or in memory for its next visit.
template <Real T>
std::size_t rows_in_slab(const Dataset<T>& data, std::size_t cells) {
  const std::size_t room = buffer_bytes(data.runtime(), data.rows().bytes(), 4);
  return std::clamp<std::size_t>(room / data.rows().row_bytes(), 1, 256 * cells);
}

}  // namespace

template <Real T>
Probes<T> find_probes(const Dataset<T>& data, Rows<T> coarse) {
  const Runtime& runtime = data.runtime();
  const StoredRows<T> rows = data.rows();
  const std::size_t count = std::min<std::size_t>(3, coarse.count);
  Probes<T> probes{count, runtime.allocate<Label>(rows.count * count),
                   runtime.allocate<T>(rows.count)};
  const std::array starts{0U, static_cast<std::uint32_t>(coarse.count)};
  const cells_cl::SearchCells kernel{
      .rows = data.rows_array(),
      .cells = no_buffer,
      .starts = runtime.broadcast(starts),
      .centroids = runtime.broadcast(coarse.values()),
      .centroids_may_underflow = may_underflow(coarse.values()) ? 1 : 0,
      .keep = static_cast<std::uint32_t>(count),
      .slots = runtime.output(probes.cells, count),
      .distances = runtime.output(probes.distances)};
  const auto search = [&](Range some) {
    StoredSelection(rows.slice(some))
        .nearest_few(coarse, count, &probes.cells[some.begin * count],
                     &probes.distances[some.begin]);
  };
  runtime
      .loop(rows.count, in_standard_mode(search), cells_body(shape_of(rows, coarse.count), kernel),
            {.name = "probe", .chunk = data.chunk(coarse.count)})
      .run();
  return probes;
}

template <Real T>
CellSearch<T>::CellSearch(const Dataset<T>& data, const Probes<T>& probes, std::size_t visits,
                          std::size_t cells, std::size_t k)
    : data_(data),
      visits_(visits),
      slab_rows_(rows_in_slab(data, cells)),
      rows_(data.runtime().template allocate<std::uint32_t>(data.rows().count * visits)),
      cells_(data.runtime().template allocate<Label>(rows_.size())),
      slots_(data.runtime().template allocate<Label>(rows_.size())),
      found_(data.runtime().template allocate<T>(rows_.size())),
      labels_(data.runtime().template allocate<Label>(data.rows().count)),
      distances_(data.runtime().template allocate<T>(data.rows().count)),
      starts_(cells + 1),
      centroids_(k * data.rows().dims),
      starts_array_(data.runtime().broadcast(starts_)),
      centroids_array_(data.runtime().broadcast(centroids_)),
      loop_(make_loop()) {
  data.runtime().for_each(data.rows().count, slab_rows_,
                          [&](Range slab) { list_visits(probes, slab); });
}

template <Real T>
Range CellSearch<T>::slab_of(std::size_t item) const {
  const std::size_t first = item / visits_ / slab_rows_ * slab_rows_;
  return {first, std::min(data_.rows().count, first + slab_rows_)};
}

template <Real T>
void CellSearch<T>::list_visits(const Probes<T>& probes, Range slab) {
  const auto for_visits = [&](auto use) {
    for (std::size_t row = slab.begin; row < slab.end; ++row) {
      for (const Label cell : std::span(&probes.cells[row * probes.count], visits_)) use(row, cell);
    }
  };
  std::vector<std::size_t> next(starts_.size());
  for_visits([&](std::size_t /*row*/, Label cell) { ++next[cell]; });
  std::exclusive_scan(next.begin(), next.end(), next.begin(), slab.begin * visits_);
  for_visits([&](std::size_t row, Label cell) {
    rows_[next[cell]] = static_cast<std::uint32_t>(row - slab.begin);
    cells_[next[cell]++] = cell;
  });
}

template <Real T>
Loop CellSearch<T>::make_loop() {
  const Runtime& runtime = data_.runtime();
  const StoredRows<T> all = data_.rows();
  const auto visitors = [this, all](Range values, void* out) {
    const StandardFloatMode mode;
    for (std::size_t at = values.begin, count = 0; at < values.end; at += count) {
      const std::size_t item = at / all.dims;
      const std::size_t row = slab_of(item).begin + rows_[item];
      const std::size_t from = row * all.dims + at % all.dims;
      count = std::min(values.end, (item + 1) * all.dims) - at;
      all.copy_values({from, from + count}, static_cast<T*>(out) + (at - values.begin));
    }
  };
  const cells_cl::SearchCells kernel{.rows = produced_rows<T>(rows_.size(), all.dims, visitors),
                                     .cells = runtime.input(cells_),
                                     .starts = starts_array_,
                                     .centroids = centroids_array_,
                                     .centroids_may_underflow = may_underflow_,
                                     .keep = 1U,
                                     .slots = runtime.output(slots_),
                                     .distances = runtime.output(found_)};
  const std::size_t each = centroids_.size() / all.dims / (starts_.size() - 1);
  return runtime.loop(rows_.size(), in_standard_mode([this](Range items) { search(items); }),
                      cells_body(shape_of(all, each), kernel),
                      {.name = "cells", .chunk = data_.chunk(each)});
}

template <Real T>
void CellSearch<T>::search(Range items) {
  const std::size_t dims = data_.rows().dims;
  for (std::size_t item = items.begin, end = 0; item < items.end; item = end) {
    const Range slab = slab_of(item);
    const Label cell = cells_[item];
    const Label* const last = cells_.data() + std::min(items.end, slab.end * visits_);
    end = std::upper_bound<const Label*>(&cells_[item], last, cell) - cells_.data();
    const Rows<T> own{&centroids_[starts_[cell] * dims], starts_[cell + 1] - starts_[cell], dims};
    StoredSelection<T>(data_.rows().slice(slab), {&rows_[item], end - item})
        .nearest(own, &slots_[item], &found_[item]);
    for (std::size_t at = item; at < end; ++at) slots_[at] += static_cast<Label>(starts_[cell]);
  }
}

template <Real T>
void CellSearch<T>::choose(Range slab, std::span<const Label> labels_of_slots) {
  std::fill_n(&distances_[slab.begin], slab.size(), std::numeric_limits<T>::infinity());
  for (std::size_t item = slab.begin * visits_; item < slab.end * visits_; ++item) {
    const std::size_t row = slab.begin + rows_[item];
    const Label label = labels_of_slots[slots_[item]];
    if (found_[item] > distances_[row] || (found_[item] == distances_[row] && label > labels_[row]))
      continue;
    distances_[row] = found_[item];
    labels_[row] = label;
  }
}

template <Real T>
Measured<T> CellSearch<T>::run(Rows<T> centroids, std::span<const Label> cells, std::size_t more) {
  const Runtime& runtime = data_.runtime();
  std::ranges::fill(starts_, 0);
  for (const Label cell : cells) ++starts_[cell];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::vector<Label> labels_of_slots(cells.size());
  for (auto label = static_cast<Label>(cells.size()); label-- > 0;)
    labels_of_slots[--starts_[cells[label]]] = label;
  gather_paged<T, Label>(runtime, centroids, labels_of_slots, centroids_.data());
  starts_array_.changed();
  centroids_array_.changed();
  if (runtime.may_use_devices()) may_underflow_.set(may_underflow(centroids.values()) ? 1 : 0);

  loop_.expect(more + 1);
  loop_.run();
  runtime.for_each(data_.rows().count, slab_rows_,
                   in_standard_mode([&](Range slab) { choose(slab, labels_of_slots); }));
  return {labels_, distances_};
}

template Probes<float> find_probes(const Dataset<float>&, Rows<float>);
template Probes<double> find_probes(const Dataset<double>&, Rows<double>);
template class CellSearch<float>;
template class CellSearch<double>;

}  // namespace coexec::kmeans
