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
  // Rows that have just come are searched in full, which says nothing of their new rank's speed.
  if (std::exchange(just_moved_, false)) return false;
  const auto rows = static_cast<double>(std::reduce(shares_.begin(), shares_.end()));
  const bool opening = !cold_row_seconds_;
  if (opening) cold_row_seconds_ = std::reduce(seconds.begin(), seconds.end()) / rows;
  std::ranges::transform(window_, seconds, window_.begin(), std::plus());
  ++window_passes_;
  const double slowest = std::ranges::max(window_);
  if (slowest < shortest_window) return false;

  const std::vector<double> rates = this->rates();
  const double lost = slowest - rows / std::reduce(rates.begin(), rates.end());
  if (lost < least_gain * slowest) {
    forget();
    return false;
  }
  // Only the rows that move cost anything, and the rank that gains or loses most sets the time.
  // Sending a row and starting it afresh add about what its first pass took.
  const Shares better = by_rate(rates);
  std::size_t most_moved = 0;
  for (std::size_t rank = 0; rank < better.size(); ++rank) {
    const auto [less, more] = std::minmax(better[rank], shares_[rank]);
    most_moved = std::max(most_moved, more - less);
  }
  const double cost = static_cast<double>(most_moved) * *cold_row_seconds_;
  // Passes grow cheaper and timings are noisy, so a forecast alone would move rows again and again.
  // The waiting must already have cost as much as a move, and more than the noise in one pass
  // could, unless there are no bounds yet to lose.
  const auto passes = static_cast<double>(window_passes_);
  const bool proven =
      lost >= cost + slowest / passes / 2 || (opening && lost >= plain_gain * slowest);
  const double forecast = lost / passes * static_cast<double>(passes_left);
  if (most_moved == 0 || !proven || forecast < 2 * cost) return false;

  shares_ = better;
  just_moved_ = true;
  forget();
  return true;
}

Shares Balancer::by_rate(std::span<const double> rates) const {
  const auto rows = static_cast<double>(std::reduce(shares_.begin(), shares_.end()));
  const double together = std::reduce(rates.begin(), rates.end());
  Shares shares(rates.size());
  double reached = 0;
  for (std::size_t rank = 0, given = 0; rank < rates.size(); given += shares[rank++]) {
    reached =
        rank + 1 < rates.size() ? std::min(rows, reached + rows * rates[rank] / together) : rows;
    shares[rank] = static_cast<std::size_t>(reached) - given;
  }
  return shares;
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
