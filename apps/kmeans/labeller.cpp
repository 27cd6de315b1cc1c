#include "apps/kmeans/labeller.hpp"

#include <atomic>
#include <cmath>

#include "kernels/common/float_mode.hpp"
#include "kernels/distance/stored.hpp"

namespace coexec::kmeans {
namespace {

/// Doubts that cost this part of the definition's time leave another filter little to gain.
constexpr double slight_doubt = 0.15;
/// Doubtful rows are scattered, and slower to measure than others.
constexpr double doubt_weight = 1.3;

double part(std::size_t some, std::size_t all) {
  return static_cast<double>(some) / static_cast<double>(std::max<std::size_t>(1, all));
}

/// In fewer columns, Yinyang's large groups skip as much with far less bookkeeping.
bool suits_bytes(std::size_t dims, std::size_t k, bool bounded) {
  return dims >= (bounded ? 192 : 96) && k >= 24;
}

}  // namespace

template <Real T>
Labeller<T>::Labeller(Dataset<T>& data, std::size_t k, const Options& options, bool repeated)
    : data_(data),
      k_(k),
      filtered_(options.kernel != Kernel::plain && k >= (repeated ? 2 : 32)),
      bounded_(repeated && options.prune),
      plan_{.repeated = repeated},
      tallies_(data.runtime().workers()),
      stamps_(filtered_ && bounded_ ? (data.rows().count + block_rows - 1) / block_rows : 0) {}

template <Real T>
LoopOptions Labeller<T>::loop_options(std::string name) const {
  return {std::move(name), filtered_ ? block_rows : 1, data_.chunk(k_)};
}

template <Real T>
void Labeller<T>::release() {
  filter_.reset();
  chosen_ = false;
  choosing_.turn(false);
}

template <Real T>
void Labeller<T>::begin(Rows<T> centroids, bool cold) {
  centroids_ = centroids;
  cold_ = cold;
  ++passes_begun_;
  was_cold_ |= cold;
}

template <Real T>
double Labeller<T>::doubt_on_sample(const Filter<T>& filter) const {
  const std::size_t count = std::clamp<std::size_t>(data_.rows().count / 64, 24, 192);
  const std::vector<T> values = gather_sample(data_.runtime(), data_.sample(), count, Random(1));
  const Rows<T> sample = rows_of(values, centroids_.dims);
  std::atomic<std::size_t> doubt = 0;
  data_.runtime().for_each(
      sample.count, std::max<std::size_t>(24, light_chunk(k_ * sample.dims)),
      in_standard_mode([&](Range some) { doubt += filter.try_on(sample.slice(some)).doubt; }));
  return part(doubt, sample.count * k_);
}

// Bounds skip ever more of the scoring as a fit goes on, and none of the doubts.
template <Real T>
double Labeller<T>::likely_cost(const Filter<T>& filter, double doubt) const {
  // Preparing a centroid takes as long as measuring it against some dozens of rows.
  const double preparing = part(64, data_.rows().count);
  const double scored = std::min(1.0, 2.5 / std::sqrt(static_cast<double>(plan_.to_come)));
  return filter.cost() * (filter.has_bounds() ? scored : 1) + filter.packing_cost(plan_.to_come) +
         preparing + doubt_weight * doubt;
}

template <Real T>
void Labeller<T>::choose_filter() {
  filter_.reset();
  double least = 1;
  bool doubted = false;
  // Returns whether the filter leaves so little that no other need be tried.
  const auto offer = [&](std::unique_ptr<Filter<T>> filter) {
    if (!filter || likely_cost(*filter, 0) >= least) return false;
    filter->prepare(centroids_, plan_);
    const double doubt = doubt_on_sample(*filter);
    doubted |= doubt > slight_doubt;
    const double cost = likely_cost(*filter, doubt);
    const bool enough = doubt <= slight_doubt && filter->packing_cost(plan_.to_come) < 0.25;
    if (cost < least) {
      least = cost;
      filter_ = std::move(filter);
    }
    return enough;
  };
  // A 16-bit copy of narrow rows would be as large as they are, and so is seldom kept.
  const bool bytes = suits_bytes(centroids_.dims, k_, bounded_) ||
                     (data_.rows().narrow() && centroids_.dims >= 96 &&
                      !data_.copies().has_room(data_.rows().row_bytes()));
  const auto offer_fit = [&](Fit fit) {
    return (bytes && offer(make_byte_filter(data_, k_, fit, bounded_))) ||
           offer(make_word_filter(data_, k_, fit, bounded_));
  };
  const bool enough = !filtered_ || offer_fit(Fit::bulk) || (doubted && offer_fit(Fit::core));
  // A tree beats a filter's scoring, but not its bounds.
  if (filtered_ && (!enough || !bounded_)) offer(make_tree_filter(data_, k_));
  if (const std::string path = filter_ ? filter_->name() : "the definition alone"; path != path_) {
    data_.runtime().log(Severity::info, "the CPU labels rows, for k = " + std::to_string(k_) +
                                            ", with " + instruction_set() + ", through " + path);
    path_ = path;
  }
  if (filter_) filter_->adopt(plan_);
  foreseen_cost_ = least;
}

template <Real T>
bool Labeller<T>::in_trouble() const {
  if (!filter_) return filtered_;
  const Effort& last = plan_.last;
  const double doubt = part(last.doubt, last.pairs);
  const double scoring = filter_->cost() * (1 - 0.7 * part(last.skipped, last.pairs));
  return doubt > slight_doubt && (scoring + doubt_weight * doubt > 1 || doubt > foreseen_cost_);
}

template <Real T>
void Labeller<T>::rest_bounds_if_futile(bool missed_passes) {
  constexpr std::size_t early_passes = 3;
  const Effort& last = plan_.last;
  if (filter_->has_bounds() && last.pairs > 0) {
    data_.runtime().log(Severity::debug, "bounds spared the CPU " +
                                             std::to_string(100 * last.skipped / last.pairs) +
                                             "% of its last search");
  }
  const bool futile = !missed_passes && last.skipped < last.pairs / 16;
  resting_.turn(futile && plan_.since_cold > early_passes);
}

template <Real T>
void Labeller<T>::prepare() {
  const bool cold = std::exchange(was_cold_, false);
  const bool missed_passes = std::exchange(passes_begun_, 0) > 1;
  plan_.since_cold = (cold ? 0 : plan_.since_cold + 1) + (std::exchange(midway_, false) ? 1 : 0);
  plan_.last = {};
  for (Tally& tally : tallies_) plan_.last += std::exchange(tally.effort, {});

  bool bounds_hold = false;
  const bool troubled = !std::exchange(chosen_, true) || in_trouble();
  if (troubled && choosing_.wait() == 0) {
    choose_filter();
  } else if (filter_) {
    bounds_hold = filter_->prepare(centroids_, plan_);
  }
  if (troubled) choosing_.turn(true);
  if (filter_) rest_bounds_if_futile(missed_passes);
  pass_ += bounds_hold && !cold && !missed_passes && resting_.wait() == 0 ? 1 : 2;
}

template <Real T>
void Labeller<T>::label(Range rows, Label* labels, unsigned worker) {
  if (!filter_) {
    return StoredSelection(data_.rows().slice(rows)).nearest(centroids_, labels, nullptr);
  }
  BoundUse use = BoundUse::none;
  if (filter_->has_bounds() && resting_.wait() <= 1) {
    const std::span stamps(&stamps_[rows.begin / block_rows],
                           (rows.size() + block_rows - 1) / block_rows);
    const auto is_last = [&](std::uint32_t stamp) { return stamp + 1 == pass_; };
    use = std::ranges::all_of(stamps, is_last) ? BoundUse::update : BoundUse::make;
    std::ranges::fill(stamps, pass_);
  }
  tallies_[worker].effort += filter_->label(rows, labels, !cold_, use);
}

template class Labeller<float>;
template class Labeller<double>;

}  // namespace coexec::kmeans
