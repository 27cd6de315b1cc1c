// The automatic policy. Between passes it plans shares that finish together. Within a pass, a side
// that runs dry takes from another what it would finish sooner than the owner.
#pragma once

#include "runtime/schedule/lineup.hpp"
#include "runtime/schedule/policy.hpp"
#include "runtime/schedule/side_model.hpp"

namespace coexec::detail {

class AutoPolicy final : public Policy {
 public:
  Plan plan(Range chunks, std::span<const Offer> sides, unsigned workers) override;
  std::size_t claim_size(std::size_t side, Ranges left, double now) override;
  Steal steal(std::size_t side, Ranges left, double now) override;
  void ran(std::size_t side, Range chunks, double started, double now) override;
  void retired(std::size_t side, double now) override;
  void learn(double now) override;

 private:
  struct Side {
    SideModel model;
    bool invited = true;
    unsigned passes_since_probe = 0;
  };
  using Team = std::vector<bool>;

  Side& side_at(std::size_t side);
  bool fits(const Team& team, double seconds, std::vector<std::size_t>& shares) const;
  double balance(const Team& team, unsigned workers, std::vector<std::size_t>& shares);
  void share_blindly(const Team& team, Plan& plan) const;
  void probe(const Team& team, Plan& plan);
  std::size_t worth_stealing(std::size_t side, std::size_t victim, Range left, double now) const;

  std::vector<Side> sides_;
  LineupTrials trials_;
  Range chunks_;
  std::size_t most_chunks_ = 0;
  double expected_seconds_ = 0;  ///< Infinite until every side has been timed.
  bool on_trial_ = false;        ///< Whether `trials_` chose this pass's line-up.
};

}  // namespace coexec::detail
