#include "apps/kmeans/balance.hpp"

#include <algorithm>
#include <utility>

namespace coexec::kmeans {

bool Balancer::learn(std::span<const double> seconds, std::size_t passes_left) {
  // A rank that shares its core runs in time slices, so short passes are judged several together.
  constexpr std::size_t fewest_passes = 3;
  constexpr double shortest_window = 0.1;
  constexpr double least_gain = 0.06;
  // A first pass packs the rows and sums them all, as the one after a move does.
  if (!first_pass_) {
    first_pass_ = std::ranges::max(seconds);
    return false;
  }
  recent_.emplace_back(seconds.begin(), seconds.end());
  std::vector<double> times(shares_.size());
  for (const std::vector<double>& pass : recent_)
    std::ranges::transform(times, pass, times.begin(), std::plus());
  const double slowest = std::ranges::max(times);
  const auto passes = static_cast<double>(recent_.size());
  if (recent_.size() < fewest_passes || slowest < shortest_window) return false;
  recent_.clear();

  // A rank with no rows is taken to be like the others.
  const auto rows = static_cast<double>(std::reduce(shares_.begin(), shares_.end()));
  std::vector<double> rates;
  for (std::size_t rank = 0; rank < times.size(); ++rank) {
    rates.push_back(shares_[rank] > 0
                        ? static_cast<double>(shares_[rank]) / std::max(1e-9, times[rank])
                        : rows / std::reduce(times.begin(), times.end()));
  }
  const double together = std::reduce(rates.begin(), rates.end());
  const double gain = slowest - rows / together;
  // The move itself, and the passes that make the bounds again, cost about two first passes more.
  if (gain < least_gain * slowest ||
      gain / passes * static_cast<double>(passes_left) < 2 * *first_pass_)
    return false;

  double reached = 0;
  for (std::size_t rank = 0, given = 0; rank < rates.size(); given += shares_[rank++]) {
    reached =
        rank + 1 < rates.size() ? std::min(rows, reached + rows * rates[rank] / together) : rows;
    shares_[rank] = static_cast<std::size_t>(reached) - given;
  }
  first_pass_.reset();
  return true;
}

// Every rank takes the runs in the order of the rows, so none waits for another that waits for it.
void redistribute(const Ranks& ranks, const Shares& from, const Shares& to, std::size_t row_bytes,
                  const void* own, void* out) {
  const std::size_t longest = 1 + (std::size_t{16} << 20) / row_bytes;
  const auto* source = static_cast<const char*>(own);
  auto* target = static_cast<char*>(out);
  Shares left = from;
  Shares wanted = to;
  for (std::size_t giver = 0, taker = 0; giver < left.size() && taker < wanted.size();) {
    const std::size_t rows = std::min({left[giver], wanted[taker], longest});
    std::string_view run;
    if (giver == ranks.rank())
      run = {std::exchange(source, source + rows * row_bytes), rows * row_bytes};
    if (rows > 0 && taker == ranks.rank()) {
      target = giver == taker
                   ? std::ranges::copy(run, target).out
                   : std::ranges::copy(std::string_view(ranks.receive(giver)), target).out;
    } else if (!run.empty()) {
      ranks.send(taker, run);
    }
    giver += (left[giver] -= rows) == 0 ? 1 : 0;
    taker += (wanted[taker] -= rows) == 0 ? 1 : 0;
  }
}

}  // namespace coexec::kmeans
