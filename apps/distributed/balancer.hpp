// Decides when rows should move from slow ranks to fast ones, and how many.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace coexec {

/// Rows on each rank.
using Shares = std::vector<std::size_t>;

/// Timings in, decisions out. Every rank has the same timings, and so makes the same decision.
class Balancer {
 public:
  explicit Balancer(Shares shares) : shares_(std::move(shares)), window_(shares_.size()) {}

  const Shares& shares() const { return shares_; }
  /// Takes each rank's time for a pass. True if the shares have changed, which they do when the
  /// passes that are left should repay it.
  bool learn(std::span<const double> seconds, std::size_t passes_left);

 private:
  std::vector<double> rates() const;
  Shares by_rate(std::span<const double> rates) const;
  void forget();

  Shares shares_;
  std::vector<double> window_;  ///< Each rank's time since the ranks were last even.
  std::size_t window_passes_ = 0;
  std::optional<double> cold_row_seconds_;
  bool just_moved_ = false;
};

}  // namespace coexec
