#include "runtime/schedule/lineup.hpp"

namespace coexec::detail {
namespace {

constexpr double savings_rate = 0.015;
constexpr double winning_margin = 0.97;
constexpr unsigned longest_rest = 64;

std::size_t index(Lineup lineup) { return static_cast<std::size_t>(lineup); }

}  // namespace

Lineup LineupTrials::choose(const std::function<double(Lineup)>& predict, double chunks) {
  if (confirming_) return running_;
  running_ = incumbent_;
  if (tenure_ < 3) return running_;

  const bool cpu_is_stronger = predict(Lineup::cpu) <= predict(Lineup::devices);
  const Lineup alone = cpu_is_stronger ? Lineup::cpu : Lineup::devices;
  const Lineup rival = incumbent_ == Lineup::both ? alone : Lineup::both;
  const Challenger& challenger = challengers_[index(rival)];
  if (challenger.rest > 0) return running_;
  const double usual = seconds_per_chunk_.value() * chunks;
  const double loss = std::max(predict(rival) - usual, challenger.loss * usual);
  if (afford(loss)) running_ = rival;
  return running_;
}

void LineupTrials::learn(double seconds, double chunks) {
  savings_ += savings_rate * seconds;
  if (running_ == incumbent_) {
    seconds_per_chunk_.add(seconds / chunks);
    ++tenure_;
    for (Challenger& challenger : challengers_) challenger.rest -= challenger.rest > 0 ? 1 : 0;
    return;
  }

  // The incumbent may still have been improving.
  const double ratio =
      seconds / chunks / std::min(seconds_per_chunk_.value(), seconds_per_chunk_.last());
  const bool won = ratio < winning_margin;
  // One good pass may be luck.
  confirming_ = won && !confirming_;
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

bool LineupTrials::afford(double seconds) {
  if (seconds > savings_) return false;
  savings_ -= std::max(0.0, seconds);
  return true;
}

}  // namespace coexec::detail
