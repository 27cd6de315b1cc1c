// Finds each row's nearest centroid on the CPU: by the definition alone, or through the filter and
// Yinyang bounds (Ding et al., 2015).
#pragma once

#include <atomic>

#include "apps/kmeans/dataset.hpp"

namespace coexec::kmeans {

template <Real T>
class Labeller {
 public:
  /// `repeated` says that there will be more passes than one.
  Labeller(Dataset<T>& data, std::size_t k, const Options& options, bool repeated);

  /// The grain, chunk and caches of a loop that uses it.
  LoopOptions loop_options(std::string name) const;
  /// Says that the next pass, though cold, has centroids that are past their first moves.
  void join_midway() { midway_ = true; }
  /// Before each pass. `centroids` must stay as they are until it ends.
  void begin(Rows<T> centroids, bool cold);
  /// Before the first label() of a pass. One that devices have to themselves goes without.
  void prepare();
  /// For at most `batch_rows` rows. Unless the pass is cold, `labels` holds the last pass's.
  void label(Range rows, Label* labels);

 private:
  void choose_path(const Options& options, bool repeated);
  void prepare_panel(bool regroup);

  Dataset<T>& data_;
  std::size_t k_;
  Rows<T> centroids_;
  PackedRows<T>* packed_ = nullptr;
  std::optional<Panel> panel_;
  std::optional<Cache<Bound>> bounds_;
  /// The pass that last set each block's bounds. Devices keep none, so a block that one has run
  /// since is searched afresh.
  std::vector<std::uint32_t> stamps_;
  std::uint32_t pass_ = 0;
  std::size_t passes_since_cold_ = 0;
  bool midway_ = false;
  // Since the last prepare().
  std::size_t passes_begun_ = 0;
  bool was_cold_ = false;
  std::atomic<std::size_t> pairs_ = 0;    ///< Of a row and a group, in this pass,
  std::atomic<std::size_t> skipped_ = 0;  ///< and those of them that bounds ruled out.
  std::size_t rest_ = 0;                  ///< Passes to go before bounds are tried again.
  std::size_t next_rest_ = 0;
};

}  // namespace coexec::kmeans
