#include "runtime/schedule/cost_profile.hpp"

#include "runtime/base/intervals.hpp"

namespace coexec::detail {
namespace {

constexpr std::size_t most_bins = 128;
/// After this many passes elsewhere, a bin's timings may be from before a change of speed.
constexpr unsigned passes_remembered = 4;

}  // namespace

void CostProfile::cover(std::size_t chunks) {
  if (chunks <= width_ * bins_.size()) return;
  width_ = divide_up(chunks, most_bins);
  bins_.assign(divide_up(chunks, width_), {});
  before_.clear();
}

void CostProfile::clear() {
  bins_.assign(bins_.size(), {});
  before_.clear();
}

double CostProfile::up_to(std::size_t chunk) const {
  const std::size_t bin = std::min(chunk / width_, bins_.size() - 1);
  const double part = static_cast<double>(chunk - bin * width_) / static_cast<double>(width_);
  return before_[bin] + part * (before_[bin + 1] - before_[bin]);
}

// A launch over many bins says nothing of how they differ, so they keep their proportions.
void CostProfile::record(Range chunks, double seconds) {
  const auto weight = [this](Range some) {
    return known() ? this->seconds(some) : static_cast<double>(some.size());
  };
  const double scale = seconds / weight(chunks);
  for (std::size_t bin = chunks.begin / width_; bin * width_ < chunks.end; ++bin) {
    const Range part = overlap(chunks, {bin * width_, (bin + 1) * width_});
    bins_[bin].chunks += static_cast<double>(part.size());
    bins_[bin].seconds += scale * weight(part);
  }
}

void CostProfile::learn(const CostProfile* guide) {
  if (std::ranges::all_of(bins_, [](const Bin& bin) { return bin.chunks == 0; })) return;
  std::vector<std::size_t> timed;
  double dearest = 0;
  for (std::size_t index = 0; index < bins_.size(); ++index) {
    Bin& bin = bins_[index];
    bin.unvisited_passes = bin.chunks > 0 ? 0 : bin.unvisited_passes + 1;
    if (bin.chunks > 0) bin.cost.add(bin.seconds / bin.chunks);
    if (bin.unvisited_passes > passes_remembered) bin.cost.clear();
    if (bin.cost.known()) timed.push_back(index);
    dearest = std::max(dearest, bin.cost.value());
    bin.chunks = bin.seconds = 0;
  }

  const auto shape = [&](std::size_t bin) {
    return guide != nullptr && guide->known() ? guide->seconds({bin * width_, (bin + 1) * width_})
                                              : 1;
  };
  before_.assign(1, 0);
  auto nearest = timed.begin();
  for (std::size_t index = 0; index < bins_.size(); ++index) {
    if (nearest + 1 != timed.end() && 2 * index > *nearest + *(nearest + 1)) ++nearest;
    const double cost = bins_[*nearest].cost.value() * shape(index) / shape(*nearest);
    // The floor keeps differences of the running sum above its rounding.
    before_.push_back(before_.back() +
                      std::max(cost, 1e-6 * dearest) * static_cast<double>(width_));
  }
}

}  // namespace coexec::detail
