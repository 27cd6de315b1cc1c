// The automatic policy within a split pass of a shared kernel. The device starts at the front and
// the CPU's driver at the back, and each launches part of what it should end up with, until they
// meet. So a wrong estimate, or items that differ in cost, leave one side idle only briefly.
#pragma once

#include <array>

#include "runtime/schedule/policy.hpp"

namespace coexec::detail {

/// It has two sides, and each runs one launch at a time. Outlook::workers is how many chunks it
/// takes to fill the CPU.
class MeetingPolicy final : public Policy {
 public:
  /// Keeps the CPU to a range of its own, a little above its last share, so that only that need be
  /// copied.
  void confine(bool confined) { confined_ = confined; }
  /// The devices' share of the last pass, as a part of 1.
  double share() const { return sides_[1].share; }

  Plan plan(const Outlook& outlook) override;
  std::size_t claim_size(std::size_t side, Ranges left, double now) override;
  Steal steal(std::size_t side, Ranges left, double now) override;
  void ran(std::size_t side, const Claim& claim, double now) override;
  void retired(std::size_t side, double now) override;
  void learn(double now) override;

 private:
  struct Tally {
    std::size_t done = 0;
    double busy = 0;
    double chunks = 0;  ///< These two count a launch less as others follow it.
    double seconds = 0;
    std::size_t running = 0;
    double since = 0;  ///< That launch began, or the last ended.
    bool finished = false;
  };
  struct Side {
    double share = 0.5;
    double alone = 0;    ///< For all the chunks, at its rate in the last pass. 0 if unknown.
    double closing = 0;  ///< After its last launch: the CPU looks for what it has changed.
    Tally pass;
  };

  double chunk_seconds(std::size_t side) const;
  /// How many of `left` chunks the side should launch now.
  std::size_t next_launch(std::size_t side, std::size_t left, double now) const;

  std::array<Side, 2> sides_;
  bool confined_ = false;
  double chunks_ = 1;
  std::size_t filling_chunks_ = 1;
  std::size_t stolen_ = 0;
};

}  // namespace coexec::detail
