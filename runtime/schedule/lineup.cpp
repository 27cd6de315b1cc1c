#include "runtime/schedule/lineup.hpp"

#include <utility>

namespace coexec::detail {
namespace {

constexpr double savings_rate = 0.01;
constexpr double winning_margin = 0.97;
constexpr unsigned longest_rest = 64;
/// What sharing must promise to save: to start with, to be tried, and in any case, since waking a
/// second side takes about that.
constexpr double plain_gain = 0.1;
constexpr double least_gain = 0.04;
constexpr double least_seconds_gained = 50e-6;

std::size_t index(Lineup lineup) { return static_cast<std::size_t>(lineup); }

bool gains(double shared, double alone, double part) {
  return shared < (1 - part) * alone - least_seconds_gained;
}

}  // namespace

Lineup Promises::stronger() const {
  return of(Lineup::cpu) <= of(Lineup::devices) ? Lineup::cpu : Lineup::devices;
}

// In a pass or two, stealing makes up for a wrong choice, and in a long job a trial soon does.
Lineup Promises::best() const {
  // Where the devices may not be alone, sharing is the way to move to them.
  const double gain = std::isinf(of(Lineup::devices)) ? least_gain / 2
                      : passes < 3                    ? least_gain
                      : passes < 40                   ? plain_gain
                                                      : 1.5 * least_gain;
  return gains(of(Lineup::both), of(stronger()), gain) ? Lineup::both : stronger();
}

Lineup LineupTrials::choose(const Promises& promises, double chunks) {
  // Its data would have to move again, and no longer repays that.
  if (std::isinf(promises.of(under_way_ ? running_ : incumbent_))) {
    tenure_ = 0;
    confirming_ = under_way_ = false;
    seconds_per_chunk_.clear();
  }
  if (tenure_ == 0) return running_ = incumbent_ = promises.best();
  if (under_way_) return running_;

  const double usual = seconds_per_chunk_.value() * chunks;
  const auto worth_trying = [&](Lineup rival) {
    const Challenger& challenger = challengers_[index(rival)];
    if (rival == incumbent_ || challenger.rest > 0) return false;
    if (rival == Lineup::both && !gains(promises.of(rival), promises.of(incumbent_), least_gain))
      return false;
    // Only sharing can hide a side's speed.
    const double promised = promises.of(rival) - usual;
    if (promised > 0 && incumbent_ != Lineup::both && rival != Lineup::both) return false;
    free_ = promised <= 0 && challenger.loss <= 0;
    if (free_) return true;
    const double loss = std::max(promised, challenger.loss * usual) + promises.outlay[index(rival)];
    return tenure_ >= 3 && promises.passes >= 4 && can_afford(loss);
  };
  return running_ = worth_trying(Lineup::both)          ? Lineup::both
                    : worth_trying(promises.stronger()) ? promises.stronger()
                                                        : incumbent_;
}

void LineupTrials::judge(double seconds, double chunks) {
  if (running_ == incumbent_) {
    seconds_per_chunk_.add(seconds / chunks);
    ++tenure_;
    for (Challenger& challenger : challengers_) challenger.rest -= challenger.rest > 0 ? 1 : 0;
    return;
  }

  probed(seconds, chunks);
  // The incumbent may still have been improving.
  const double ratio =
      seconds / chunks / std::min(seconds_per_chunk_.value(), seconds_per_chunk_.last());
  const bool won = ratio < winning_margin;
  // One good pass may be luck.
  under_way_ = confirming_ = won && !confirming_;
  if (confirming_) return;

  Challenger& loser = challengers_[index(won ? incumbent_ : running_)];
  loser.loss = (won ? 1 / ratio : ratio) - 1;
  loser.rest = loser.next_rest;
  loser.next_rest = std::min(2 * loser.next_rest, longest_rest);
  if (won) {
    incumbent_ = running_;
    tenure_ = 1;
    seconds_per_chunk_.clear();
    seconds_per_chunk_.add(seconds / chunks);
  }
}

void LineupTrials::moved(double seconds, double chunks) {
  // Data that never settles is a lasting cost.
  if (running_ != incumbent_ && !free_ && std::exchange(under_way_, true))
    return judge(seconds, chunks);
  if (running_ != incumbent_ && !free_) probed(seconds, chunks);
}

void LineupTrials::probed(double seconds, double chunks) {
  if (tenure_ > 0) pay(std::max(0.0, seconds - seconds_per_chunk_.value() * chunks));
}

void LineupTrials::save(double seconds) { savings_ += savings_rate * seconds; }

}  // namespace coexec::detail
