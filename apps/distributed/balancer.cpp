#include "apps/distributed/balancer.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace coexec {

bool Balancer::learn(std::span<const double> seconds, std::size_t passes_left) {
  // A rank that shares its core runs in time slices, so short passes are judged several together.
  constexpr double shortest_window = 0.1;
  constexpr double least_gain = 0.06;
  constexpr double plain_gain = 0.2;
  // A move costs about one more first pass, which packs the rows and sums them all.
  if (!move_cost_) move_cost_ = std::ranges::max(seconds);
  std::ranges::transform(window_, seconds, window_.begin(), std::plus());
  ++window_passes_;
  const bool opening = std::exchange(opening_, false);
  const double slowest = std::ranges::max(window_);
  if (slowest < shortest_window) return false;

  const std::vector<double> rates = this->rates();
  const auto rows = static_cast<double>(std::reduce(shares_.begin(), shares_.end()));
  const double together = std::reduce(rates.begin(), rates.end());
  const double lost = slowest - rows / together;
  if (lost < least_gain * slowest) {
    forget();
    return false;
  }
  // Passes grow cheaper and timings are noisy, so a forecast alone would move rows again and again.
  // The waiting must already have cost as much as a move, unless there are no bounds yet to lose.
  const bool proven = lost >= *move_cost_ || (opening && lost >= plain_gain * slowest);
  const double forecast =
      lost / static_cast<double>(window_passes_) * static_cast<double>(passes_left);
  if (!proven || forecast < 2 * *move_cost_) return false;

  double reached = 0;
  for (std::size_t rank = 0, given = 0; rank < rates.size(); given += shares_[rank++]) {
    reached =
        rank + 1 < rates.size() ? std::min(rows, reached + rows * rates[rank] / together) : rows;
    shares_[rank] = static_cast<std::size_t>(reached) - given;
  }
  move_cost_.reset();
  forget();
  return true;
}

// A rank with no rows is taken to be like the others.
std::vector<double> Balancer::rates() const {
  const auto rows = static_cast<double>(std::reduce(shares_.begin(), shares_.end()));
  const double usual = rows / std::reduce(window_.begin(), window_.end());
  std::vector<double> rates(shares_.size());
  std::ranges::transform(shares_, window_, rates.begin(), [&](std::size_t share, double seconds) {
    return share > 0 ? static_cast<double>(share) / std::max(1e-9, seconds) : usual;
  });
  return rates;
}

void Balancer::forget() {
  std::ranges::fill(window_, 0);
  window_passes_ = 0;
}

}  // namespace coexec
