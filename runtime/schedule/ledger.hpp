// Decides whether a shared kernel's passes of one size are split at all.
//
// Splitting costs copies and a merge, and the sides may compete for cores or bandwidth. None of
// that is modelled: whole passes are timed both ways, and splitting goes on while it wins. A trial
// that is expected to lose is paid for from 1% of the time gone by, and from part of what has been
// won.
#pragma once

#include "runtime/schedule/recent.hpp"

namespace coexec::detail {

/// `work` is a pass's work-items, which differ by less than twice. Times are in seconds.
class Ledger {
 public:
  struct SplitPass {
    double seconds = 0;
    double copying = 0;  ///< The part of that in which neither side could compute.
    /// A generous guess at the device's time alone, from this pass's launches. It shows a pass that
    /// was quick only because its data made it so.
    double alone_at_most = 0;
  };

  /// Whether a pass may go to the device untimed. `now` is on any clock.
  bool excuses(double work, double now);
  /// The passes to come. They count towards repaying the builds.
  void expect(double passes) { passes_ = passes; }
  bool wants_to_split(double work) const;
  /// For a pass that wants to: whether a trial could repay copies that take this long. If not, it
  /// is put off.
  bool repays(double work, double copying);
  /// For a pass that wants to, and cannot.
  void put_off(double work);

  void ran_alone(double work, double seconds);
  void ran_split(double work, const SplitPass& pass);

  bool timed() const { return alone_.known(); }
  /// 0 until it has been timed.
  double alone_seconds(double work) const { return work * std::min(alone_.value(), alone_.last()); }

 private:
  void save(double seconds);

  Recent alone_;  ///< For a work-item.
  std::size_t timings_ = 0;
  double elapsed_ = 0;
  double passes_ = 0;
  double savings_ = 0;
  double stake_ = 0;    ///< What the next split pass is expected to lose.
  double strikes_ = 0;  ///< Losses, which wins wear away.
  bool losing_ = false;
  bool tried_ = false;
  bool in_trial_ = false;  ///< The last pass was split.
  unsigned wins_ = 0;      ///< Since the device was last timed alone.
  unsigned wins_between_timings_ = 0;
  bool resting_ = false;
  double rest_ = 0;
  double rest_until_ = 0;
};

}  // namespace coexec::detail
