// Chooses a device's scorer: the fastest that builds and passes its check.
#pragma once

#include <chrono>
#include <optional>

#include "kernels/scorers/gpu/filter_check.hpp"

namespace coexec {

class KernelSelector {
 public:
  /// Scratch buffers from this number up are free for the job.
  static constexpr std::size_t scratch_used = Scorer::scratch_used + check_scratch_used;
  /// CLBlast takes about three seconds to build, so a loop must have run for twice that.
  static constexpr double seconds_worth_clblast = 6;

  /// `job` is for the log.
  KernelSelector(std::string job, ProgramShape shape, DeviceInfo device,
                 double clblast_after = seconds_worth_clblast);

  /// The first call must be on no rows, and makes the choice.
  void run(const KernelLauncher& launcher, const Operands& in, const Calls& calls, Range rows);
  /// For other kernels of the chosen program.
  const Tuning& tuning() const { return chosen_->tuning(); }
  const ProgramShape& shape() const { return shape_; }
  /// As far as it is trusted.
  const DeviceInfo& device() const { return device_; }
  /// How many times CLBlast has been timed against the tiled scorer.
  std::size_t races() const { return races_; }

 private:
  using Clock = std::chrono::steady_clock;

  /// Whether a row has enough arithmetic for a filter to gain.
  bool heavy() const;
  /// Whether the definition may be so slow that CLBlast should have the first try.
  bool wants_clblast_at_once() const;
  /// Null if tensor cores are worth trying.
  const char* against_tensor() const;
  std::vector<ScorerKind> preferences() const;
  std::optional<Scorer> try_out(const KernelLauncher& launcher, const Operands& in,
                                const Calls& calls, ScorerKind kind) const;
  /// The first of the preferences that can be used.
  void choose(const KernelLauncher& launcher, const Operands& in, const Calls& calls);
  /// With the chosen scorer. If that is CLBlast and it fails, another takes over for good.
  void score(const KernelLauncher& launcher, const Operands& in, const Calls& calls, Range rows);
  void race(const KernelLauncher& launcher, const Operands& in, const Calls& calls, Range rows);

  void announce(const KernelLauncher& launcher) const;

  std::string job_;
  ProgramShape shape_;
  DeviceInfo device_;
  std::optional<Scorer> chosen_;
  std::optional<Scorer> rival_;
  std::chrono::duration<double> clblast_after_;
  std::optional<Clock::time_point> clblast_due_;
  bool clblast_failed_ = false;
  std::size_t races_ = 0;
  std::size_t launches_to_race_ = 0;
};

/// As launching(), with a KernelSelector for each device.
DeviceBody scoring(const char* job, const char* source, const std::vector<Array>& arrays,
                   const ProgramShape& shape,
                   const std::function<void(const KernelLauncher&, KernelSelector&)>& enqueue);

}  // namespace coexec
