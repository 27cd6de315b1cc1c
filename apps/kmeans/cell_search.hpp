// The searches of a hierarchy, shared between the CPU and the devices. A cell is a coarse cluster.
// A row probes its few nearest cells, and sees only the centroids that belong to those.
#pragma once

#include "apps/kmeans/measured.hpp"

namespace coexec::kmeans {

template <Real T>
struct Probes {
  std::size_t count = 0;     ///< For each row.
  SharedArray<Label> cells;  ///< The nearest first.
  SharedArray<T> distances;  ///< To the nearest.
};

template <Real T>
Probes<T> find_probes(const Dataset<T>& data, Rows<T> coarse);

/// Its loop's items are the visits of rows to cells, in order of cell within each slab of rows. So
/// neighbouring items see the same centroids, and no row is copied but on its way to a device.
template <Real T>
class CellSearch {
 public:
  /// With the first `visits` of each row's probes, for at most k centroids.
  CellSearch(const Dataset<T>& data, const Probes<T>& probes, std::size_t visits, std::size_t cells,
             std::size_t k);
  CellSearch(const CellSearch&) = delete;
  CellSearch& operator=(const CellSearch&) = delete;

  /// Each cell must have a centroid. Valid until the next call, of which `more` are expected.
  Measured<T> run(Rows<T> centroids, std::span<const Label> cells, std::size_t more);

 private:
  /// The rows of the slab that an item is in.
  Range slab_of(std::size_t item) const;
  void list_visits(const Probes<T>& probes, Range slab);
  void search(Range items);
  void choose(Range slab, std::span<const Label> labels_of_slots);
  Loop make_loop();

  const Dataset<T>& data_;
  std::size_t visits_;
  std::size_t slab_rows_;
  // For each item.
  SharedArray<std::uint32_t> rows_;  ///< Within its slab.
  SharedArray<Label> cells_;
  SharedArray<Label> slots_;
  SharedArray<T> found_;
  // For each row.
  SharedArray<Label> labels_;
  SharedArray<T> distances_;

  std::vector<std::uint32_t> starts_;  ///< Each cell's first slot.
  SharedArray<T> centroids_;           ///< By slot.
  Array starts_array_;
  Array centroids_array_;
  Scalar<std::int32_t> may_underflow_{0};
  Loop loop_;
};

}  // namespace coexec::kmeans
