#include "apps/kmeans/labeller.hpp"

#include <utility>

#include "kernels/common/float_mode.hpp"
#include "kernels/distance/distance.hpp"
#include "kernels/kmeans/recheck.hpp"

namespace coexec::kmeans {

template <Real T>
Labeller<T>::Labeller(Dataset<T>& data, std::size_t k, const Options& options, bool repeated)
    : data_(data), k_(k) {
  choose_path(options, repeated);
  data.runtime().log(Severity::info, "the CPU labels rows, for k = " + std::to_string(k) +
                                         ", with " + instruction_set() + ", through " +
                                         (!panel_    ? "the definition alone"
                                          : !bounds_ ? "the 16-bit filter"
                                                     : "the 16-bit filter and Yinyang bounds"));
}

template <Real T>
void Labeller<T>::choose_path(const Options& options, bool repeated) {
  // Packing a row costs about as much as measuring it against this many centroids.
  constexpr std::size_t centroids_worth_packing = 32;
  if (options.kernel == Kernel::plain || k_ < (repeated ? 2 : centroids_worth_packing)) return;
  packed_ = data_.packed();
  if (packed_ == nullptr) return;
  // Where memory is short, groups are fewer and larger, or there are no bounds.
  constexpr std::size_t largest_group = 1024;
  const std::size_t affordable = data_.spare_bytes_per_row() / sizeof(Bound);
  const bool bounded =
      repeated && options.prune &&
      affordable > std::min<std::size_t>(256, (k_ + largest_group - 1) / largest_group);
  panel_.emplace(k_, data_.rows().dims, bounded ? std::min<std::size_t>(256, affordable - 1) : 256);
  panel_->slack = packed_->quantiser().slack();
  if (!bounded) return;
  stamps_.resize((data_.rows().count + block_rows - 1) / block_rows);
  bounds_ = data_.runtime().template cache<Bound>(stamps_.size() * block_rows, panel_->groups + 1);
}

template <Real T>
LoopOptions Labeller<T>::loop_options(std::string name) const {
  LoopOptions options{std::move(name), panel_ ? block_rows : 1, data_.chunk(k_)};
  if (bounds_) options.arrays.push_back(*bounds_);
  return options;
}

template <Real T>
void Labeller<T>::begin(Rows<T> centroids, bool cold) {
  centroids_ = centroids;
  ++passes_begun_;
  was_cold_ |= cold;
}

template <Real T>
void Labeller<T>::prepare() {
  constexpr std::size_t early_passes = 3;
  constexpr std::size_t longest_rest = 8;
  if (!panel_) return;

  const bool cold = std::exchange(was_cold_, false);
  const bool missed_passes = std::exchange(passes_begun_, 0) > 1;
  passes_since_cold_ =
      (cold ? 0 : passes_since_cold_ + 1) + (std::exchange(midway_, false) ? 1 : 0);
  const std::size_t skipped = skipped_.exchange(0);
  const std::size_t pairs = pairs_.exchange(0);
  if (bounds_ && pairs > 0) {
    data_.runtime().log(
        Severity::debug,
        "bounds spared the CPU " + std::to_string(100 * skipped / pairs) + "% of its last search");
  }
  const bool futile = !missed_passes && skipped < pairs / 16;
  if (passes_since_cold_ <= early_passes || !futile) {
    rest_ = next_rest_ = 0;
  } else if (rest_ > 0) {
    --rest_;
  } else {
    rest_ = next_rest_;
    next_rest_ = std::clamp<std::size_t>(2 * next_rest_, 1, longest_rest);
  }
  // The first moves are long, so groups are worth making again while bounds do nothing yet.
  const bool regroup = cold || (bounds_ && panel_->groups > 1 && passes_since_cold_ == 1);
  pass_ += regroup || missed_passes || rest_ > 0 ? 2 : 1;
  prepare_panel(regroup);
}

template <Real T>
void Labeller<T>::prepare_panel(bool regroup) {
  Panel& panel = panel_.value();
  const auto each_centroid = [&](auto step) {
    data_.runtime().for_each(k_, light_chunk(16 * centroids_.dims),
                             in_standard_mode([&](Range some) {
                               for (std::size_t label = some.begin; label < some.end; ++label)
                                 step(static_cast<Label>(label));
                             }));
  };
  each_centroid([&](Label label) {
    panel.place(packed_->quantiser(), label, centroids_[label]);
    if (!regroup) panel.round(label);
  });
  if (regroup) {
    panel.regroup();
    each_centroid([&](Label label) { panel.round(label); });
  }
  panel.seal();
}

template <Real T>
void Labeller<T>::label(Range rows, Label* labels) {
  if (!panel_) {
    return distance_kernels<T>().nearest(data_.rows().slice(rows), centroids_, labels, nullptr);
  }
  const Panel& panel = *panel_;
  std::vector<std::uint32_t> out_of_range;
  std::vector<QuantisedWord> unkept;
  Batch batch{packed_->words(rows, out_of_range, unkept), rows.size(), nullptr, labels,
              panel.groups};
  const std::size_t blocks = (rows.size() + block_rows - 1) / block_rows;
  std::unique_ptr<Bound[]> scratch;  // NOLINT(modernize-avoid-c-arrays)
  bool warm = false;
  if (bounds_ && rest_ <= 1) {
    const std::span stamps(&stamps_[rows.begin / block_rows], blocks);
    warm = std::ranges::all_of(stamps, [&](std::uint32_t stamp) { return stamp + 1 == pass_; });
    std::ranges::fill(stamps, pass_);
    batch.bounds = bounds_->data() + rows.begin * (panel.groups + 1);
  } else {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays)
    scratch = std::make_unique_for_overwrite<Bound[]>(blocks * block_rows * (panel.groups + 1));
    batch.bounds = scratch.get();
  }

  std::vector<std::uint32_t> doubtful;
  const std::size_t pairs = rows.size() * panel.groups;
  const std::size_t computed = yinyang_kernels().assign(panel, batch, warm, doubtful);
  recheck(panel, batch, data_.rows().slice(rows), centroids_, doubtful, out_of_range);
  pairs_.fetch_add(pairs, std::memory_order_relaxed);
  skipped_.fetch_add(pairs - computed, std::memory_order_relaxed);
}

template class Labeller<float>;
template class Labeller<double>;

}  // namespace coexec::kmeans
