// Chooses a device's scorer: the fastest that builds and passes its check.
#pragma once

#include <chrono>
#include <optional>

#include "kernels/device/scoring.hpp"

namespace coexec {

class Pathfinder {
 public:
  /// CLBlast takes about three seconds to build, so a loop must have run for twice that.
  static constexpr double seconds_worth_clblast = 6;

  Pathfinder(ProgramShape shape, DeviceInfo device, double clblast_after = seconds_worth_clblast);

  /// The first call must be on no rows, and makes the choice.
  void run(const Launch& launch, const Call& call, Range rows);
  /// For other kernels of the chosen program.
  const Tuning& tuning() const { return chosen_->tuning(); }
  /// How many times CLBlast has been timed against the tiled scorer.
  std::size_t races() const { return races_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<Scorer> preferences() const;
  std::optional<Scoring> try_out(const Launch& launch, const Call& call, Scorer scorer) const;
  void race(const Launch& launch, const Call& call, Range rows);

  ProgramShape shape_;
  DeviceInfo device_;
  std::optional<Scoring> chosen_;
  std::optional<Scoring> rival_;
  std::chrono::duration<double> clblast_after_;
  std::optional<Clock::time_point> clblast_due_;
  std::size_t races_ = 0;
  std::size_t launches_to_race_ = 0;
};

/// Gives `body` a Pathfinder on each device, and has `enqueue` make its launches.
DeviceBody scored(DeviceBody body, const ProgramShape& shape,
                  std::function<void(const Launch&, Pathfinder&)> enqueue);

}  // namespace coexec
