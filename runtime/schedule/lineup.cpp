#include "runtime/schedule/lineup.hpp"

namespace coexec::detail {
namespace {

constexpr double savings_rate = 0.015;
constexpr double winning_margin = 0.97;
constexpr unsigned longest_rest = 64;

std::size_t index(Lineup lineup) { return static_cast<std::size_t>(lineup); }

}  // namespace

Lineup LineupTrials::choose(const std::array<double, 3>& predicted, double chunks) {
  if (confirming_) return running_;
  running_ = incumbent_;
  if (tenure_ < 3) return running_;

  const bool cpu_is_stronger = predicted[index(Lineup::cpu)] <= predicted[index(Lineup::devices)];
  const Lineup alone = cpu_is_stronger ? Lineup::cpu : Lineup::devices;
  const Lineup rival = incumbent_ == Lineup::both ? alone : Lineup::both;
  const Challenger& challenger = challengers_[index(rival)];
  const double usual = seconds_per_chunk_.value() * chunks;
  const double loss = std::max(predicted[index(rival)] - usual, challenger.loss * usual);
  if (challenger.rest == 0 && afford(loss)) running_ = rival;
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

  const double ratio = seconds / chunks / seconds_per_chunk_.value();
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
