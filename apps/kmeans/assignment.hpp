// The passes that give each row to its nearest centroid, shared between the CPU and the devices.
#pragma once

#include "apps/kmeans/labeller.hpp"
#include "apps/kmeans/measured.hpp"
#include "apps/kmeans/residence.hpp"
#include "apps/kmeans/totals.hpp"
#include "kernels/kmeans/hamerly.hpp"

namespace coexec::kmeans {

template <Real T>
class Assignment {
 public:
  /// Without `totals`, it only labels, and assign() is not to be called.
  Assignment(Dataset<T>& data, std::size_t k, const Options& options, Totals<T>* totals);
  Assignment(const Assignment&) = delete;
  Assignment& operator=(const Assignment&) = delete;

  /// May be rewritten between passes.
  std::span<T> centroids() { return centroids_; }
  /// Forgets the labels, and starts from these centroids.
  void restart(std::span<const T> centroids);
  /// The same, in a fit that is under way.
  void join(std::span<const T> centroids) {
    restart(centroids);
    labeller_.join_midway();
  }

  /// Frees what only makes its passes faster.
  void release() { labeller_.release(); }

  /// How many of the first rows its passes cover.
  std::size_t rows() const { return rows_; }
  /// Gives up the rows after these. The rest stay where they are, with their labels and bounds.
  void keep(std::size_t rows) { rows_ = rows; }

  /// Labels the rows, and brings the totals up to date. `more` passes are expected after it. If
  /// `may_reside`, a device may keep the totals instead: see residence().
  void assign(std::size_t more, bool may_reside = false);
  Residence& residence() { return residence_; }
  /// Brings centroids() up to date from a resident device, unless that has failed.
  void fetch();
  /// The same, and ends its stay.
  void come_home();
  /// Valid until the next call. The centroids must be those of the last assign() or restart(). The
  /// places of rows that were given up are left for the caller to fill.
  Measured<T> measure(std::size_t more = 0);
  /// Sums up what measure() has just given.
  Labelling summarise(Measured<T> measured);

 private:
  Rows<T> centroid_rows() const { return {centroids_.data(), k_, data_.rows().dims}; }
  void begin(bool cold, bool searching);
  void prepare_cpu();
  void assign_chunk(const Chunk& chunk);
  void measure_chunk(const Chunk& chunk);
  void subtract(Range rows);
  void follow_drift(bool cold);
  Operands operands() const;
  Loop make_assign_loop();
  Loop make_measure_loop();

  Dataset<T>& data_;
  std::size_t k_;
  Totals<T>* totals_;
  std::size_t rows_;
  std::size_t summed_ = 0;  ///< The rows that the totals hold.
  std::vector<T> centroids_;
  Labeller<T> labeller_;
  Array centroids_array_;
  Cache<Label> labels_;
  CumulativeDrift<T> drift_;
  Array drift_array_;
  Residence residence_;
  std::optional<Cache<T>> bounds_;  ///< Hamerly's (2010), for the devices.
  ProgramShape shape_;              ///< The same for both loops, so that one program serves them.
  bool searching_ = false;
  Scalar<std::int32_t> cold_{0};
  Scalar<std::int32_t> may_underflow_{0};
  SharedArray<Label> labels_out_;
  SharedArray<T> distances_;
  std::optional<Loop> assign_;
  std::optional<Loop> measure_;
};

/// Gives each row to its nearest centroid, in one pass.
template <Real T>
Labelling label(Dataset<T>& data, Rows<T> centroids, const Options& options) {
  Assignment<T> assignment(data, centroids.count, options, nullptr);
  assignment.restart(centroids.values());
  return assignment.summarise(assignment.measure());
}

}  // namespace coexec::kmeans
