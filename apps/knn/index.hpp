// A base of rows, and the loops that search it on the CPU and the devices.
#pragma once

#include <atomic>

#include "apps/common/points.hpp"
#include "apps/knn/choice.hpp"
#include "kernels/distance/kd_tree.hpp"
#include "kernels/neighbours/device.hpp"
#include "kernels/neighbours/search.hpp"

namespace coexec::knn {

template <Real T>
class Index {
 public:
  /// `extent` covers the base and every query.
  Index(const Runtime& runtime, Rows<T> base, const Extent<T>& extent, Kernel kernel,
        const Demand<T>& demand);
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;

  /// Whether the base and its quantised copy are too large to keep. One tile of each is then.
  bool streams() const { return streams_; }
  /// Makes what it keeps of that copy.
  void pack();
  /// Says that counts are to come that are as long as so many full searches.
  void expect_counts(std::size_t searches, std::size_t k);
  /// Shows some of the base with its copy. From any thread.
  void visit(Range rows, const std::function<void(const Points<T>&)>& use) const;

  /// Each query's k nearest.
  SharedArray<Neighbour<T>> search(Rows<T> queries, std::size_t k);

  /// A loop over `queries` that adds to `counts` the base rows within each of `levels`. Unless
  /// `exact`, it may miss those near an edge, and all but the first `levels_needed`.
  Loop counter(Rows<T> queries, const Array& queries_array, std::span<std::uint32_t> counts,
               std::span<const T> levels, const Array& levels_array, std::size_t levels_needed,
               bool exact);
  /// A loop over `queries` that adds the base rows to their matches, which lie in `records`.
  Loop matcher(Rows<T> queries, const Array& queries_array, std::span<Neighbour<T>> records,
               std::size_t width);
  /// Whether run() should always be given the whole base.
  bool uses_tree() const { return choice_.tree; }
  /// Runs either kind of loop on its first `queries`, against these base rows.
  void run(Loop& loop, std::size_t queries, Range rows);

 private:
  /// A pass sees one tile of the base. If there are several, devices see a copy of it.
  std::size_t tile_rows() const { return shape_.base_rows; }
  Rows<T> sample() const { return rows_of(sample_, base_.dims); }
  /// With its copy.
  std::size_t row_footprint() const;
  /// Whether the filter has failed too many queries to go on with.
  bool filter_fails() const { return given_up_ > 32 + filtered_ / 3; }
  void find(Rows<T> queries, const Points<T>& base, std::span<Neighbour<T>> lists);
  /// Makes the tree of the pass in progress, if it is to have one.
  void plant();
  void find_in_tree(Rows<T> queries, std::span<Neighbour<T>> lists);
  /// The rows of the pass in progress.
  Points<T> current(bool exact) const;
  std::size_t query_chunk(std::size_t queries) const;
  void search_by_query(Rows<T> queries, std::size_t k, std::span<Neighbour<T>> lists);
  void search_by_base(Rows<T> queries, std::size_t k, std::span<Neighbour<T>> lists);

  Runtime runtime_;
  Rows<T> base_;
  ProgramShape shape_;
  std::vector<T> sample_;
  Choice<T> choice_;
  bool streams_;
  SharedArray<char> reserved_;
  std::optional<Packing<T>> packing_;
  std::optional<KdTree<T>> tree_;
  std::size_t tree_first_ = 0;             ///< Its tile's first row.
  std::atomic<std::size_t> filtered_ = 0;  ///< Queries that went through the filter,
  std::atomic<std::size_t> given_up_ = 0;  ///< and those of them that it failed.
  std::size_t counts_foreseen_ = 1;
  bool told_ = false;
  std::vector<T> frame_;
  Array frame_array_;
  Array base_input_;
  SharedArray<T> staging_;
  std::optional<std::size_t> staged_;
  Array tile_array_;
  Range current_;
  Scalar<BaseView> view_{BaseView()};
};

/// Of a search for the k nearest to each of `queries`, stated before the base is scanned.
template <Real T>
Work work_of_search(const Runtime& runtime, Rows<T> base, std::size_t queries, std::size_t k,
                    Kernel kernel);

/// Row numbers are 32 bits wide, with room for a device's strides.
void check_row_count(std::size_t rows);

}  // namespace coexec::knn
