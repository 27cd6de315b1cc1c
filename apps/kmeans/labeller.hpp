// Finds each row's nearest centroid on the CPU, through the filter that does best on a sample, or
// by the definition alone. It watches what the filter decides, and chooses again if that is little.
#pragma once

#include "apps/common/back_off.hpp"
#include "apps/kmeans/filter.hpp"

namespace coexec::kmeans {

template <Real T>
class Labeller {
 public:
  /// `repeated` says that there will be more passes than one.
  Labeller(Dataset<T>& data, std::size_t k, const Options& options, bool repeated);

  /// The grain and chunk of a loop that uses it.
  LoopOptions loop_options(std::string name) const;
  /// Says that the next pass, though cold, has centroids that are past their first moves.
  void join_midway() { midway_ = true; }
  /// Says how many passes over these rows are likely, with the next.
  void expect(std::size_t passes) { plan_.to_come = passes; }
  /// Gives up the filter and its memory. The next pass chooses one again.
  void release();
  /// Before each pass. `centroids` must stay as they are until it ends.
  void begin(Rows<T> centroids, bool cold);
  /// Before the first label() of a pass. One that devices have to themselves goes without.
  void prepare();
  /// For at most `batch_rows` rows. Unless the pass is cold, `labels` holds the last pass's.
  void label(Range rows, Label* labels, unsigned worker);

 private:
  struct alignas(64) Tally {
    Effort effort;
  };

  void choose_filter();
  double doubt_on_sample(const Filter<T>& filter) const;
  /// As a part of the definition's time.
  double likely_cost(const Filter<T>& filter, double doubt) const;
  bool in_trouble() const;
  void rest_bounds_if_futile(bool missed_passes);

  Dataset<T>& data_;
  std::size_t k_;
  bool filtered_;
  bool bounded_;
  Rows<T> centroids_;
  bool cold_ = true;
  PassPlan plan_;
  std::unique_ptr<Filter<T>> filter_;
  bool chosen_ = false;
  std::string path_;  ///< As last logged.
  double foreseen_cost_ = 0;
  BackOff choosing_{32};
  BackOff resting_{8};
  std::vector<Tally> tallies_;
  /// The pass that last set each block's bounds. Devices keep none, so a block that one has run
  /// since is searched afresh.
  std::vector<std::uint32_t> stamps_;
  std::uint32_t pass_ = 0;
  bool midway_ = false;
  // Since the last prepare().
  std::size_t passes_begun_ = 0;
  bool was_cold_ = false;
};

}  // namespace coexec::kmeans
