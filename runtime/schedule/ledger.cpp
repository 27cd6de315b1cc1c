#include "runtime/schedule/ledger.hpp"

#include <utility>

namespace coexec::detail {
namespace {

constexpr double part_saved = 0.01;
constexpr double part_of_gain_saved = 0.25;
constexpr double part_to_win = 0.97;
constexpr double least_stake = 0.05;
/// Waking the CPU's driver, a few more launches, and mapping.
constexpr double least_split_seconds = 250e-6;
/// As for opening a device. The builds take about a second, and the program's exit waits for them.
constexpr double seconds_worth_building = 0.25;
/// A first launch may include compiling, but not for this long.
constexpr double unmistakable_seconds = 2;

}  // namespace

void Ledger::save(double seconds) {
  elapsed_ += seconds;
  savings_ += part_saved * seconds;
}

// Timing an enqueued pass drains the caller's queue, which costs about 0.1 ms.
bool Ledger::excuses(double work, double now) {
  constexpr double shortest_rest = 4e-3;
  constexpr double longest_rest = 0.25;
  resting_ = resting_ && !wants_to_split(work);
  if (!resting_) return false;
  if (now < rest_until_) return save(alone_seconds(work)), true;
  rest_ = std::clamp(4 * rest_, shortest_rest, longest_rest);
  rest_until_ = now + rest_;
  return false;
}

bool Ledger::wants_to_split(double work) const {
  const double alone = alone_seconds(work);
  if ((timings_ < 2 && alone < unmistakable_seconds) || alone < 2 * least_split_seconds)
    return false;
  if (!tried_ && elapsed_ + alone * passes_ < seconds_worth_building) return false;
  // A cheap trial lasts a few passes, since the system may take that long to spread the threads.
  const double price = std::max(stake_, in_trial_ ? 0 : 3 * least_stake * alone);
  return (wins_ == 0 || wins_ < wins_between_timings_) && (stake_ == 0 || savings_ >= price);
}

bool Ledger::repays(double work, double copying) {
  constexpr double most_copying = 0.6;
  const bool winning = tried_ && !losing_;
  if (winning || least_split_seconds + copying < most_copying * alone_seconds(work)) return true;
  put_off(work);
  return false;
}

void Ledger::put_off(double work) {
  stake_ = std::max(0.0, savings_) + alone_seconds(work);
  resting_ = true;
}

void Ledger::ran_alone(double work, double seconds) {
  alone_.add(seconds / work);
  ++timings_;
  wins_ = 0;
  in_trial_ = false;
  save(seconds);
  resting_ = timings_ >= 2 && !wants_to_split(work);
}

void Ledger::ran_split(double work, const SplitPass& pass) {
  const double alone = std::min(alone_seconds(work), pass.alone_at_most);
  const double loss = pass.seconds - part_to_win * alone;
  tried_ = in_trial_ = true;
  resting_ = false;
  save(pass.seconds);
  if (loss < 0) {
    constexpr double passes_saved = 3;
    savings_ = std::min(savings_ - part_of_gain_saved * loss, passes_saved * alone);
    stake_ = 0;
    losing_ = false;
    strikes_ *= 0.9;
    // The device may have been timed while the machine was busy, so it is soon timed again.
    const double affordable = std::max(16.0, (alone_seconds(work) / pass.seconds - 1) / part_saved);
    if (wins_++ > 0) return;
    wins_between_timings_ = static_cast<unsigned>(wins_between_timings_ > 0     ? affordable
                                                  : pass.seconds > 0.75 * alone ? 4
                                                                                : 16);
    return;
  }

  // A driver that compiles can spoil a pass or two, so a loss is believed only as it is repeated.
  const double believable = alone / 8 * std::exp2(strikes_++);
  const double charge =
      std::max(std::min(loss, std::max(believable, pass.copying)), least_stake * alone);
  stake_ = !std::exchange(losing_, true) && savings_ >= 0 ? 0 : charge;
  savings_ -= charge;
}

}  // namespace coexec::detail
